// The offset between two clocks over time, from the fact that nothing arrives before it is sent.
//
// A message in one direction bounds the offset from below, and one in the other from above. The
// estimate is the line that keeps furthest from both kinds, and its error is how far any other line
// between them can lie from it. Where no line fits well, as when NTP has changed a clock's rate,
// the time is cut into pieces.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "trace/rank.h"
#include "utils/scratch.h"

namespace mixtrace::trace::mpi {

// At the local time `local`, the offset to add is at least, or at most, `offset`.
struct OffsetLimit {
  Nanos local = 0;
  std::int64_t offset = 0;
  bool is_upper = false;
};

// The error bound holds from `begin` to `end`, where the limits do not reach too. Nothing without
// limits of both kinds.
std::optional<ClockCorrection> fit_clock(ScratchVector<OffsetLimit> limits, Nanos begin, Nanos end);

// Raises offsets until corrected time never runs backwards. Returns the largest change.
Nanos keep_monotonic(ClockCorrection& clock);

}  // namespace mixtrace::trace::mpi
