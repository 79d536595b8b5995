// What a thread did between its MPI calls: self time by function, for each stretch.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "analysis/messages/rank_log.h"
#include "analysis/scope.h"
#include "analysis/statistics.h"

namespace mixtrace::analysis {

// Stretch N ends where call N begins, and the last one ends with the thread. Time in a call that
// the scope hides, or in the C++ standard library, is its caller's. Function 0 has that outside all
// calls.
struct Activity {
  struct Share {
    std::uint32_t stretch = 0;
    trace::FunctionId function{};
    trace::Nanos time = 0;
    std::uint32_t mix = 0;
  };
  // Of each share with this mix, this fraction was spent in a function that samples saw.
  struct Part {
    std::uint32_t mix = 0;
    trace::FunctionId function{};
    double fraction = 0;
    std::uint64_t samples = 0;
  };

  std::span<const Part> parts_of(const Share& share) const;
  SampleSummary sampling() const;

  std::vector<Share> shares;  // By stretch and function, each pair once.
  std::vector<Part> parts;    // By mix.
  // For each call, the innermost function around it that is no part of MPI; or 0.
  std::vector<trace::FunctionId> callers;
};

// What becomes of the time in functions that -N names, and outside those that -F names.
enum class Unselected : bool { kGoesToCaller, kLeftOut };

// In a Part: samples whose time is left out.
inline constexpr trace::FunctionId kLeftOutFunction{UINT32_MAX};

// `calls` are those of the stream, in order. Only time in the scope's range counts.
Activity measure_activity(const Scope& scope, trace::StreamId stream,
                          std::span<const trace::mpi::Call* const> calls, Unselected unselected);

}  // namespace mixtrace::analysis
