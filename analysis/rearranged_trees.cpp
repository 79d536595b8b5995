#include "analysis/rearranged_trees.h"

#include <algorithm>
#include <utility>

namespace mixtrace::analysis {
namespace {

using Index = CallTree::Index;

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

}  // namespace

CallTree merge_ranks(std::span<const CallTree* const> trees, const trace::Metadata& metadata,
                     FunctionNames& names) {
  CallTree merged;
  std::vector<RankTally> tallies;
  std::uint32_t ranks = 0;
  std::int32_t last_rank = 0;
  for (const CallTree* tree : trees) {
    const std::int32_t rank = metadata.sessions[index_of(tree->session)].rank;
    if (std::exchange(last_rank, rank) != rank || ranks == 0) ranks++;
    const std::vector<Index> theirs = tree->preorder();
    const std::vector<Index> ours = merged.add(*tree, CallTree::kRoot, CallTree::kRoot, names);
    tallies.resize(merged.size());
    for (std::size_t place = 0; place < ours.size(); place++) {
      tallies[ours[place]].add(ranks, (*tree)[theirs[place]].statistics.total);
    }
  }
  for (Index node = 0; node < tallies.size(); node++) {
    merged[node].ranks = tallies[node].finish(merged[node].statistics.total, ranks);
  }
  return merged;
}

std::vector<Index> outermost_nodes(const CallTree& tree, NameId name, FunctionNames& names) {
  std::vector<Index> found;
  std::vector<bool> is_inside(tree.size());
  for (const Index node : tree.preorder()) {
    if (node == CallTree::kRoot) continue;
    is_inside[node] = is_inside[tree[node].parent];
    if (is_inside[node] || names.id_of(tree[node].function) != name) continue;
    is_inside[node] = true;
    found.push_back(node);
  }
  return found;
}

void add_backtrace(const CallTree& from, Index callee, CallTree& to, Index parent) {
  for (Index node = callee; node != CallTree::kRoot; node = from[node].parent) {
    parent = to.append(parent, from[node].function);
    to[parent].add(from[callee].statistics, from[callee].first);
  }
}

Inverter::Inverter(const CallTree& source, CallTree& inverted, FunctionNames& names)
    : source_(source),
      inverted_(inverted),
      names_(names),
      is_recursive_(source.find_recursion(names)) {
  std::vector<Strand>& all = pending_[CallTree::kRoot];
  inverted_[CallTree::kRoot].statistics = source[CallTree::kRoot].statistics;
  for (Index node = CallTree::kRoot + 1; node < source.size(); node++) {
    all.push_back({node, node});
    inverted_[CallTree::kRoot].statistics.self += source[node].statistics.self;
  }
  grow(CallTree::kRoot);
}

void Inverter::grow(Index node) {
  const auto strands = pending_.extract(node);
  if (strands.empty()) return;
  for (const auto& [origin, next] : strands.mapped()) {
    const Index child = inverted_.child(node, source_[next].function, names_);
    Statistics calls = source_[origin].statistics;
    if (is_recursive_[origin]) calls.total = calls.sampled.total = 0;
    inverted_[child].add(calls, source_[origin].first);
    if (source_[next].parent != CallTree::kRoot)
      pending_[child].push_back({origin, source_[next].parent});
  }
}

}  // namespace mixtrace::analysis
