// The merged call tree of each session: calls of one name under one parent share a node.
#pragma once

#include <cstdint>
#include <vector>

#include "analysis/call_paths.h"
#include "analysis/function_names.h"
#include "analysis/scope.h"
#include "analysis/statistics.h"

namespace mixtrace::analysis {

// Nodes refer to each other by index, so that no depth of tree needs recursion, not even to free
// it.
struct TreeNode {
  static constexpr std::uint32_t kNone = UINT32_MAX;

  FunctionId function{};  // That of the first call.
  Moment first;
  Statistics statistics;
  std::uint32_t first_child = kNone;  // Children are in order of first call.
  std::uint32_t next_sibling = kNone;
};

// One way in which the focus was reached.
struct Backtrace {
  std::vector<FunctionId> functions;  // From the outermost caller to the focus.
  Moment first;
  Statistics statistics;
};

struct CallTree {
  trace::SessionId session{};
  // The first is the root: the outermost calls of the scope's focus or, without one, the session,
  // as one call that lasts as long as its children together.
  std::vector<TreeNode> nodes;
  std::vector<Backtrace> backtraces;  // In order of first call.
};

// In the order of the sessions. Those without a call to show are left out.
std::vector<CallTree> build_call_trees(const Scope& scope, FunctionNames& names, Detail detail,
                                       unsigned workers, Ranks ranks = Ranks::kTogether);

}  // namespace mixtrace::analysis
