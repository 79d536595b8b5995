#include "analysis/named_tree.h"

#include <algorithm>
#include <utility>

namespace mixtrace::analysis {
namespace {

using Index = NamedTree::Index;
constexpr Index kRoot = NamedTree::kRoot;

void add_calls(const Statistics& statistics, Nanos first, NamedTree::Node& node) {
  node.statistics.merge(statistics);
  node.first = std::min(node.first, first);
}

// Takes the time of one node, rank by rank.
class RankTally {
 public:
  void add(std::uint32_t rank, Nanos time) {
    if (ranks_ == 0 || rank != rank_) {
      close_rank();
      ranks_++;
      rank_ = rank;
    }
    time_ += time;
  }

  AcrossRanks finish(Nanos total, std::uint32_t all_ranks) {
    close_rank();
    return {ranks_ < all_ranks ? 0 : min_, total / all_ranks, max_};
  }

 private:
  void close_rank() {
    if (ranks_ == 0) return;
    min_ = std::min(min_, time_);
    max_ = std::max(max_, std::exchange(time_, 0));
  }

  std::uint32_t rank_ = 0, ranks_ = 0;
  Nanos time_ = 0, min_ = UINT64_MAX, max_ = 0;
};

// For each node, whether one of its callers has its name.
std::vector<bool> find_recursion(const NamedTree& tree, FunctionNames& names) {
  std::vector<bool> is_recursive(tree.size());
  std::unordered_map<NameId, std::uint32_t> open;
  std::vector<Index> path;
  for (const Index node : tree.preorder()) {
    if (node == kRoot) continue;
    for (; !path.empty() && path.back() != tree[node].parent; path.pop_back()) {
      open[names.id_of(tree[path.back()].function)]--;
    }
    is_recursive[node] = open[names.id_of(tree[node].function)]++ > 0;
    path.push_back(node);
  }
  return is_recursive;
}

}  // namespace

Index NamedTree::append(Index parent, FunctionId function) {
  const Index index = nodes_.size();
  nodes_.push_back({.function = function, .parent = parent});
  nodes_[parent].children.push_back(index);
  return index;
}

Index NamedTree::child(Index parent, FunctionId function, FunctionNames& names) {
  const std::uint32_t name = index_of(names.id_of(function));
  Index index = by_name_.find(parent, name);
  if (index == PathTable::kNone) {
    index = append(parent, function);
    by_name_.add(parent, name, index);
  }
  return index;
}

std::vector<Index> NamedTree::preorder(Index top) const {
  std::vector<Index> order;
  for (std::vector<Index> pending{top}; !pending.empty();) {
    const Node& node = nodes_[order.emplace_back(pending.back())];
    pending.pop_back();
    pending.insert(pending.end(), node.children.rbegin(), node.children.rend());
  }
  return order;
}

NamedTree merge_trees(std::span<const CallTree* const> trees, const trace::Metadata& metadata,
                      FunctionNames& names) {
  NamedTree merged;
  std::vector<RankTally> tallies;
  std::uint32_t ranks = 0;
  std::int32_t last_rank = 0;
  for (const CallTree* tree : trees) {
    const std::int32_t rank = metadata.sessions[index_of(tree->session)].rank;
    if (std::exchange(last_rank, rank) != rank || ranks == 0) ranks++;
    for (std::vector<std::pair<Index, Index>> pending{{0, kRoot}}; !pending.empty();) {
      const auto [theirs, ours] = pending.back();
      pending.pop_back();
      const TreeNode& node = tree->nodes[theirs];
      add_calls(node.statistics, node.first.time, merged[ours]);
      tallies.resize(merged.size());
      tallies[ours].add(ranks, node.statistics.total);
      for (Index child = node.first_child; child != TreeNode::kNone;
           child = tree->nodes[child].next_sibling) {
        pending.emplace_back(child, merged.child(ours, tree->nodes[child].function, names));
      }
    }
  }
  for (Index node = 0; node < tallies.size(); node++) {
    merged[node].ranks = tallies[node].finish(merged[node].statistics.total, ranks);
  }
  return merged;
}

std::vector<Index> outermost_nodes(const NamedTree& tree, NameId name, FunctionNames& names) {
  std::vector<Index> found;
  std::vector<bool> is_inside(tree.size());
  for (const Index node : tree.preorder()) {
    if (node == kRoot) continue;
    is_inside[node] = is_inside[tree[node].parent];
    if (is_inside[node] || names.id_of(tree[node].function) != name) continue;
    is_inside[node] = true;
    found.push_back(node);
  }
  return found;
}

void add_subtree(const NamedTree& from, Index top, NamedTree& to, Index parent,
                 FunctionNames& names) {
  std::vector<std::pair<Index, Index>> pending{{top, to.child(parent, from[top].function, names)}};
  while (!pending.empty()) {
    const auto [theirs, ours] = pending.back();
    pending.pop_back();
    add_calls(from[theirs].statistics, from[theirs].first, to[ours]);
    for (const Index child : from[theirs].children) {
      pending.emplace_back(child, to.child(ours, from[child].function, names));
    }
  }
}

void add_backtrace(const NamedTree& from, Index callee, NamedTree& to, Index parent) {
  for (Index node = callee; node != kRoot; node = from[node].parent) {
    parent = to.append(parent, from[node].function);
    add_calls(from[callee].statistics, from[callee].first, to[parent]);
  }
}

Inverter::Inverter(const NamedTree& source, NamedTree& inverted, FunctionNames& names)
    : source_(source),
      inverted_(inverted),
      names_(names),
      is_recursive_(find_recursion(source, names)) {
  std::vector<Strand>& all = pending_[kRoot];
  inverted_[kRoot].statistics = source[kRoot].statistics;
  for (Index node = kRoot + 1; node < source.size(); node++) {
    all.push_back({node, node});
    inverted_[kRoot].statistics.self += source[node].statistics.self;
  }
  grow(kRoot);
}

void Inverter::grow(Index node) {
  const auto strands = pending_.extract(node);
  if (strands.empty()) return;
  for (const auto& [origin, next] : strands.mapped()) {
    const Index child = inverted_.child(node, source_[next].function, names_);
    Statistics calls = source_[origin].statistics;
    if (is_recursive_[origin]) calls.total = 0;
    add_calls(calls, source_[origin].first, inverted_[child]);
    if (source_[next].parent != kRoot) pending_[child].push_back({origin, source_[next].parent});
  }
}

}  // namespace mixtrace::analysis
