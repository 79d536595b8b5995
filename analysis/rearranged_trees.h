// Call trees made from others, without reading the trace again: compared across ranks, cut down to
// one function, or turned upside down.
#pragma once

#include <span>
#include <unordered_map>
#include <vector>

#include "analysis/call_tree.h"
#include "analysis/function_names.h"

namespace mixtrace::analysis {

// The sum of these trees, with Node::ranks. Their sessions must be in order of rank.
CallTree merge_ranks(std::span<const CallTree* const> trees, const trace::Metadata& metadata,
                     FunctionNames& names);

// The nodes of that name, but for those inside another one.
std::vector<CallTree::Index> outermost_nodes(const CallTree& tree, NameId name,
                                             FunctionNames& names);

// Hangs the node `callee` below `parent` in `to`, and below that its callers from the inside out,
// all with the callee's statistics.
void add_backtrace(const CallTree& from, CallTree::Index callee, CallTree& to,
                   CallTree::Index parent);

// Makes a tree in which the root has every function as a child, and each node its callers. A node
// counts the calls of the top-level function above it that came along that path.
//
// All of it would be as large as the sum of the depths of the source, so it grows on demand.
class Inverter {
 public:
  // Gives the empty tree `inverted` its first level.
  Inverter(const CallTree& source, CallTree& inverted, FunctionNames& names);

  bool can_grow(CallTree::Index node) const { return pending_.contains(node); }
  // Gives the node its children, if it lacks them.
  void grow(CallTree::Index node);

 private:
  struct Strand {
    CallTree::Index origin;  // In the source, the node whose calls are counted.
    CallTree::Index next;    // The caller of it that is to be added.
  };

  const CallTree& source_;
  CallTree& inverted_;
  FunctionNames& names_;
  std::vector<bool> is_recursive_;  // By source node: its total time is part of a caller's.
  std::unordered_map<CallTree::Index, std::vector<Strand>> pending_;
};

}  // namespace mixtrace::analysis
