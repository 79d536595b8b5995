// Call trees that can be rearranged without reading the trace again: summed over ranks, cut down to
// one function, or turned upside down.
#pragma once

#include <cstdint>
#include <span>
#include <unordered_map>
#include <vector>

#include "analysis/call_tree.h"
#include "analysis/function_names.h"
#include "analysis/path_table.h"
#include "analysis/statistics.h"

namespace mixtrace::analysis {

// The total time of a node in each rank. A rank that never gets there counts with 0.
struct AcrossRanks {
  Nanos min = 0, mean = 0, max = 0;
};

class NamedTree {
 public:
  using Index = std::uint32_t;
  static constexpr Index kRoot = 0;
  static constexpr Index kNone = UINT32_MAX;

  struct Node {
    Statistics statistics;
    AcrossRanks ranks;
    Nanos first = UINT64_MAX;  // The entry of its first call.
    FunctionId function{};
    Index parent = kNone;  // Has a lower index.
    std::vector<Index> children;
  };

  NamedTree() : nodes_(1) {}

  std::size_t size() const { return nodes_.size(); }
  const Node& operator[](Index index) const { return nodes_[index]; }
  Node& operator[](Index index) { return nodes_[index]; }

  // A new last child.
  Index append(Index parent, FunctionId function);
  // The child that is displayed as `function` is; appended if there is none.
  Index child(Index parent, FunctionId function, FunctionNames& names);

  // `top` and all below it, each node before its children.
  std::vector<Index> preorder(Index top = kRoot) const;

 private:
  std::vector<Node> nodes_;
  PathTable by_name_;
};

// The sum of these trees, whose sessions must be in order of rank.
NamedTree merge_trees(std::span<const CallTree* const> trees, const trace::Metadata& metadata,
                      FunctionNames& names);

// The nodes of that name, but for those inside another one.
std::vector<NamedTree::Index> outermost_nodes(const NamedTree& tree, NameId name,
                                              FunctionNames& names);

// Adds the subtree at `top` to a child of `parent` in `to`. Extremes across ranks cannot be added,
// so that tree has none.
void add_subtree(const NamedTree& from, NamedTree::Index top, NamedTree& to,
                 NamedTree::Index parent, FunctionNames& names);

// Hangs the node `callee` below `parent` in `to`, and below that its callers from the inside out,
// all with the callee's statistics.
void add_backtrace(const NamedTree& from, NamedTree::Index callee, NamedTree& to,
                   NamedTree::Index parent);

// Makes a tree in which the root has every function as a child, and each node its callers. A node
// counts the calls of the top-level function above it that came along that path.
//
// All of it would be as large as the sum of the depths of the source, so it grows on demand.
class Inverter {
 public:
  // Gives the empty tree `inverted` its first level.
  Inverter(const NamedTree& source, NamedTree& inverted, FunctionNames& names);

  bool can_grow(NamedTree::Index node) const { return pending_.contains(node); }
  // Gives the node its children, if it lacks them.
  void grow(NamedTree::Index node);

 private:
  struct Strand {
    NamedTree::Index origin;  // In the source, the node whose calls are counted.
    NamedTree::Index next;    // The caller of it that is to be added.
  };

  const NamedTree& source_;
  NamedTree& inverted_;
  FunctionNames& names_;
  std::vector<bool> is_recursive_;  // By source node: its total time is part of a caller's.
  std::unordered_map<NamedTree::Index, std::vector<Strand>> pending_;
};

}  // namespace mixtrace::analysis
