// The call tree: calls of one name under one parent share a node, which has all of their measures.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "analysis/call_paths.h"
#include "analysis/function_names.h"
#include "analysis/path_table.h"
#include "analysis/scope.h"
#include "analysis/statistics.h"

namespace mixtrace::analysis {

// The total time of a node in each rank. A rank that never gets there counts with 0.
struct AcrossRanks {
  Nanos min = 0, mean = 0, max = 0;
};

// One way in which the focus was reached.
struct Backtrace {
  std::vector<FunctionId> functions;  // From the outermost caller to the focus.
  Moment first;
  Statistics statistics;
};

// Nodes refer to each other by index, so that no depth of tree needs recursion, not even to free
// it.
class CallTree {
 public:
  using Index = std::uint32_t;
  static constexpr Index kRoot = 0;
  static constexpr Index kNone = UINT32_MAX;

  struct Node {
    Statistics statistics;
    AcrossRanks ranks;  // Only from merge_ranks().
    Moment first;       // Its first call or sample.
    FunctionId function{};
    Index parent = kNone;  // Has a lower index.
    std::uint32_t depth = 0;
    std::vector<Index> children;

    void add(const Statistics& more, Moment their_first) {
      statistics.merge(more);
      first = std::min(first, their_first);
    }
  };

  std::size_t size() const { return nodes_.size(); }
  const Node& operator[](Index index) const { return nodes_[index]; }
  Node& operator[](Index index) { return nodes_[index]; }
  auto begin() const { return nodes_.begin(); }
  auto end() const { return nodes_.end(); }

  void reserve(std::size_t nodes) { nodes_.reserve(nodes); }
  // A new last child.
  Index append(Index parent, FunctionId function);
  // The child that is displayed as `function` is; appended if there is none.
  Index child(Index parent, FunctionId function, FunctionNames& names);
  // Adds the node `top` of `other` to the node `onto`, and so on for all below it. Returns where
  // each node of `other` went, in preorder.
  std::vector<Index> add(const CallTree& other, Index top, Index onto, FunctionNames& names);

  // `is_before` compares two nodes. Ties keep their order.
  template <typename IsBefore>
  void sort_children(const IsBefore& is_before) {
    for (Node& node : nodes_) {
      if (node.children.size() < 2) continue;
      std::stable_sort(node.children.begin(), node.children.end(),
                       [&](Index a, Index b) { return is_before(nodes_[a], nodes_[b]); });
    }
  }
  void sort_by_first_call();

  // `top` and all below it, each node before its children.
  std::vector<Index> preorder(Index top = kRoot) const;
  // For each node, whether one of its callers has its name. Its total time is then part of theirs.
  std::vector<bool> find_recursion(FunctionNames& names) const;
  // For each node, the nearest such caller, or kRoot.
  std::vector<Index> find_outer_namesakes(FunctionNames& names) const;

  trace::SessionId session{};
  std::vector<Backtrace> backtraces;

 private:
  std::vector<Node> nodes_ = std::vector<Node>(1);
  PathTable by_name_;
};

// One tree for each session that has something to show, in their order. Its root is the outermost
// calls of the scope's focus or, without one, the session, as one call that lasts as long as its
// children together. Children and backtraces are in order of first call.
std::vector<CallTree> build_call_trees(const Scope& scope, FunctionNames& names,
                                       const PathOptions& options, unsigned workers);

// One tree for all sessions, of a scope without a focus. Where the options fold paths, it has
// leaves whose function is kFolded.
CallTree build_whole_tree(const Scope& scope, FunctionNames& names, PathOptions options,
                          unsigned workers);

// Children are in order of first call.
CallTree sum_trees(std::span<const CallTree> trees, FunctionNames& names);

}  // namespace mixtrace::analysis
