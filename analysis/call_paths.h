// Statistics for each distinct chain of functions from a session down to a call.
#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "analysis/function_names.h"
#include "analysis/path_table.h"
#include "analysis/scope.h"
#include "analysis/statistics.h"

namespace mixtrace::analysis {

// Orders all the entries in a trace.
struct Moment {
  Nanos time = UINT64_MAX;
  StreamId stream{};
  std::uint64_t position = 0;

  friend auto operator<=>(const Moment&, const Moment&) = default;
};

class HeavyPaths;

// In place of a function, for all the callees of one path that PathOptions leaves out.
inline constexpr FunctionId kFolded{UINT32_MAX};

struct CallPath {
  // None for a session. Sibling paths of one name, such as overloads, give all their callees to one
  // of them, which may have no call of its own. Else a recursion through two overloads would double
  // the paths at each level, where a tree shows one.
  std::uint32_t parent = PathTable::kNone;
  FunctionId function{};
  trace::SessionId session{};
  bool in_focus = false;  // At or below a shown call of the scope's focus.
  Moment first;           // Its first call or sample.
  Statistics statistics;  // Empty if none of its calls passed the filters.
};

enum class Ranks : std::uint8_t {
  kTogether,  // Those that run one program share the paths of the lowest one's session.
  kApart,
  kOwnApart,  // And only those that this member of the team has walked.
  kOneTree,   // All sessions share the paths of the first, whatever they run.
};

struct PathOptions {
  Detail detail = Detail::kSums;
  Ranks ranks = Ranks::kTogether;
  Nanos period = 1;  // For Statistics::leftover.
  // Other paths are folded: those that are not heavy, or whichever a worker meets after this many.
  const HeavyPaths* only = nullptr;
  std::size_t most_paths = SIZE_MAX;
};

// Parents come before their children; otherwise the order is chance. Calls that are not shown are
// left out of a path, except on the way to the scope's focus, whose true callers are wanted.
// Sampled frames and short sleeps have paths too, if the scope has samples.
std::vector<CallPath> collect_call_paths(const Scope& scope, FunctionNames& names,
                                         const PathOptions& options, unsigned workers);

}  // namespace mixtrace::analysis
