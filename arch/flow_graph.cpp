#include "arch/flow_graph.h"

#include <algorithm>
#include <utility>

namespace mixtrace::planner {

void FlowGraph::add_case(std::uint32_t node, std::uint32_t target) {
  const std::uint32_t fork = add({.next = nodes_[node].next, .branch = target});
  nodes_[node].next = fork;
}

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

// The second round changes something only if a loop has several entrances.
void FlowGraph::find_dominators() {
  for (bool has_changed = true; has_changed; has_changed &= !back_edges_.empty()) {
    has_changed = false;
    for (auto node = latest_first_.rbegin(); node != latest_first_.rend(); ++node) {
      for (const std::uint32_t to : {nodes_[*node].next, nodes_[*node].branch}) {
        if (to == kNowhere || to == 0) continue;
        const std::uint32_t dominator = common_dominator(marks_[to].dominator, *node);
        has_changed |= std::exchange(marks_[to].dominator, dominator) != dominator;
      }
    }
  }
}

// `edges` begin with the one that leads back furthest.
void FlowGraph::analyse_loop(std::span<const BackEdge> edges, std::uint32_t last_rank) {
  constexpr std::size_t kBits = 64;
  const std::uint32_t first_rank = marks_[edges.front().to].rank;
  const std::span<const std::uint32_t> members =
      std::span(latest_first_).subspan(nodes_.size() - 1 - last_rank, last_rank - first_rank + 1);
  const auto is_call = [&](std::uint32_t node) { return nodes_[node].is_call; };
  if (edges.size() > kBits ||
      std::cmp_greater(std::count_if(members.begin(), members.end(), is_call), kBits)) {
    for (const BackEdge edge : edges) loops_without_calls_.push_back(edge.from);
    return;
  }

  const std::size_t first_call = loop_calls_.size();
  const std::uint32_t loop = loop_calls_.empty() ? 1 : loop_calls_.back().loop + 1;
  for (const std::uint32_t node : members) {
    if (!is_call(node)) continue;
    const auto place = static_cast<std::uint32_t>(loop_calls_.size() - first_call);
    loop_calls_.push_back({node, loop, place, 0});
    marks_[node].reach.calls = std::uint64_t{1} << place;
  }
  for (std::size_t bit = 0; bit < edges.size(); bit++) {
    if (!is_call(edges[bit].from))
      marks_[edges[bit].from].reach.back_edges |= std::uint64_t{1} << bit;
  }
  const auto reach_of = [&](std::uint32_t node) {
    return node != kNowhere && marks_[node].rank <= last_rank ? marks_[node].reach : Reach();
  };
  for (bool has_changed = true; std::exchange(has_changed, false);) {
    for (const std::uint32_t node : members) {
      if (is_call(node)) continue;
      const Reach own = marks_[node].reach;
      const Reach next = reach_of(nodes_[node].next), branch = reach_of(nodes_[node].branch);
      marks_[node].reach = {own.calls | next.calls | branch.calls,
                            own.back_edges | next.back_edges | branch.back_edges};
      has_changed |= marks_[node].reach != own;
    }
  }

  for (LoopCall& call : std::span(loop_calls_).subspan(first_call))
    call.successors = reach_of(nodes_[call.node].next).calls;
  for (std::size_t bit = 0; bit < edges.size(); bit++) {
    if ((marks_[edges[bit].to].reach.back_edges >> bit & 1) != 0)
      loops_without_calls_.push_back(edges[bit].from);
  }
}

// Each back edge spans some ranks. A cycle stays within spans that overlap, which make one loop.
void FlowGraph::find_loops() {
  std::sort(back_edges_.begin(), back_edges_.end(),
            [&](BackEdge a, BackEdge b) { return marks_[a.to].rank < marks_[b.to].rank; });
  for (auto edge = back_edges_.begin(); edge != back_edges_.end();) {
    const auto first = edge;
    std::uint32_t last_rank = marks_[edge->from].rank;
    for (; edge != back_edges_.end() && marks_[edge->to].rank <= last_rank; ++edge)
      last_rank = std::max(last_rank, marks_[edge->from].rank);
    analyse_loop({first, edge}, last_rank);
  }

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

void FlowGraph::analyse() {
  marks_.assign(nodes_.size(), {});
  back_edges_.clear();
  loops_without_calls_.clear();
  loop_calls_.clear();
  rank_nodes();
  find_dominators();
  std::uint32_t last_certain = kNowhere;
  for (const std::uint32_t node : latest_first_) {
    if (nodes_[node].leaves) last_certain = common_dominator(last_certain, node);
  }
  can_return_ = last_certain != kNowhere;
  for (; last_certain != kNowhere; last_certain = marks_[last_certain].dominator)
    marks_[last_certain].is_certain = true;
  if (!back_edges_.empty()) find_loops();
}

std::uint32_t FlowGraph::tripwire_before(std::uint32_t node) const {
  for (; node != kNowhere && !marks_[node].is_certain; node = marks_[node].dominator) {
    if (nodes_[node].takes_tripwire && marks_[node].earliest_header > marks_[node].rank)
      return node;
  }
  return kNowhere;
}

}  // namespace mixtrace::planner
