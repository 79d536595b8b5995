#include "arch/flow_graph.h"

#include <algorithm>

namespace mixtrace::planner {

// Depth first, so a node is ranked when all that it leads to have been, but for those on the path.
void FlowGraph::rank_nodes() {
  latest_first_.clear();
  path_.assign(1, 0);
  marks_[0].is_seen = true;
  while (!path_.empty()) {
    const std::uint32_t node = path_.back();
    Marks& marks = marks_[node];
    if (marks.edges_followed == 2) {
      marks.rank = static_cast<std::uint32_t>(nodes_.size() - 1 - latest_first_.size());
      latest_first_.push_back(node);
      path_.pop_back();
      continue;
    }
    const std::uint32_t to = marks.edges_followed++ == 0 ? nodes_[node].next : nodes_[node].branch;
    if (to == kNowhere) continue;
    if (!marks_[to].is_seen) {
      marks_[to].is_seen = true;
      path_.push_back(to);
    } else if (marks_[to].rank == kNowhere) {
      back_edges_.push_back({node, to});
    }
  }
}

std::uint32_t FlowGraph::common_dominator(std::uint32_t first, std::uint32_t second) const {
  if (first == kNowhere) return second;
  while (first != second) {
    std::uint32_t& later = marks_[first].rank > marks_[second].rank ? first : second;
    later = marks_[later].dominator;
  }
  return first;
}

// Dominators ignore back edges. That is exact for loops with one entrance, and for the others it
// holds until control first takes their back edge.
void FlowGraph::analyse() {
  marks_.assign(nodes_.size(), {});
  back_edges_.clear();
  rank_nodes();
  std::uint32_t last_certain = kNowhere;
  for (auto node = latest_first_.rbegin(); node != latest_first_.rend(); ++node) {
    if (nodes_[*node].leaves) last_certain = common_dominator(last_certain, *node);
    for (const std::uint32_t to : {nodes_[*node].next, nodes_[*node].branch}) {
      if (to != kNowhere && marks_[to].rank > marks_[*node].rank)
        marks_[to].dominator = common_dominator(marks_[to].dominator, *node);
    }
  }
  for (; last_certain != kNowhere; last_certain = marks_[last_certain].dominator)
    marks_[last_certain].is_certain = true;

  for (const std::uint32_t node : latest_first_) {
    Marks& marks = marks_[node];
    for (const std::uint32_t to : {nodes_[node].next, nodes_[node].branch}) {
      if (to == kNowhere) continue;
      const bool goes_back = marks_[to].rank <= marks.rank;
      marks.earliest_header =
          std::min(marks.earliest_header, goes_back ? marks_[to].rank : marks_[to].earliest_header);
    }
  }
}

std::vector<std::uint32_t> FlowGraph::on_every_pass(BackEdge loop) const {
  std::vector<std::uint32_t> passed{loop.from};
  while (marks_[passed.back()].rank > marks_[loop.to].rank)
    passed.push_back(marks_[passed.back()].dominator);
  if (passed.back() != loop.to) passed.clear();
  return passed;
}

std::uint32_t FlowGraph::tripwire_before(std::uint32_t node) const {
  for (; node != kNowhere && !marks_[node].is_certain; node = marks_[node].dominator) {
    if (nodes_[node].takes_tripwire && marks_[node].earliest_header > marks_[node].rank)
      return node;
  }
  return kNowhere;
}

}  // namespace mixtrace::planner
