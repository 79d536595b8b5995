// A picture of a trace over time, whose size does not depend on the trace's: for each thread its
// longest calls, and how all its time divides between kinds of code.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "analysis/call.h"
#include "analysis/scope.h"

namespace mixtrace::analysis {

// Time belongs to the innermost call, except that all inside an MPI call is MPI's.
enum class CodeKind : std::uint8_t { kNative, kPython, kLibrary, kMpi, kOffCpu };
inline constexpr std::size_t kCodeKinds = 5;

CodeKind code_kind(const trace::Function& function);

struct Overview {
  static constexpr std::size_t kColumns = 600;
  static constexpr std::uint32_t kMostLevels = 64;

  struct Lane {
    const Task* task = nullptr;
    std::vector<Nanos> times;  // By kind, then column.
  };
  struct Slice {
    Nanos entered = 0;
    Nanos duration = 0;
    FunctionId function{};
    std::uint32_t lane = 0;
    std::uint8_t depth = 0;
    Origin origin{};
    Ending ending{};
    bool is_start_estimated = false;
  };

  Nanos begin = 0, end = 0;
  Nanos column_width = 1;
  std::vector<Lane> lanes;
  std::vector<std::uint32_t> lane_of_stream;  // kNoLane for those that have none.
  std::vector<Slice> slices;                  // Longest first, so a caller precedes its callees.
  std::uint64_t calls = 0;                    // In all lanes, kept or not.
  std::uint64_t too_deep = 0;

  static constexpr std::uint32_t kNoLane = UINT32_MAX;
};

// With too many threads, the first threads of processes go first, and then an even sample.
Overview make_overview(const Scope& scope, std::size_t most_lanes, std::size_t most_slices,
                       unsigned workers);

}  // namespace mixtrace::analysis
