// Estimates the offset between the clocks of two hosts, from the messages between them.
//
// No message arrives before it is sent. So a message that A sends at 100 by its clock, and B
// receives at 130 by its own, shows that B's clock is at most 30 ahead. A message from B to A gives
// a bound from the other side in the same way:
//
//   offset |   v    v  v     v    v     upper bounds, from messages A -> B
//          | -------------------------  the estimate
//          |  ^   ^     ^  ^    ^       lower bounds, from messages B -> A
//          +--------------------------- time
//
// The estimate is the straight line that keeps furthest from both kinds of bound. Its error is how
// far from it any other line between the bounds can lie. Where no single line fits, as when NTP has
// changed a clock's rate, the run is cut into pieces with a line each.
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
