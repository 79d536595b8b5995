// Statistics for each distinct chain of functions from a session down to a call.
#pragma once

#include <cstdint>
#include <tuple>
#include <vector>

#include "analysis/path_table.h"
#include "analysis/scope.h"
#include "analysis/statistics.h"

namespace mixtrace::analysis {

// Orders all the entries in a trace.
struct Moment {
  Nanos time = UINT64_MAX;
  StreamId stream{};
  std::uint64_t position = 0;

  friend bool operator<(const Moment& a, const Moment& b) {
    return std::tie(a.time, a.stream, a.position) < std::tie(b.time, b.stream, b.position);
  }
};

struct CallPath {
  std::uint32_t parent = PathTable::kNone;  // None for a session.
  FunctionId function{};
  trace::SessionId session{};
  bool in_focus = false;  // At or below a shown call of the scope's focus.
  Moment first;           // The entry of its first call.
  Statistics statistics;  // Empty if none of its calls passed the filters.
};

// Whether the ranks that run one program share the paths of the lowest one's session.
enum class Ranks : bool { kTogether, kApart };

// Parents come before their children; otherwise the order is chance. Calls that are not shown are
// left out of a path, except on the way to the scope's focus, whose true callers are wanted.
std::vector<CallPath> collect_call_paths(const Scope& scope, Detail detail, unsigned workers,
                                         Ranks ranks = Ranks::kTogether);

}  // namespace mixtrace::analysis
