#include "analysis/rank_report.h"

#include <algorithm>
#include <map>
#include <tuple>
#include <unordered_map>

#include "analysis/call_tree.h"
#include "analysis/namesakes.h"
#include "analysis/parallel_walk.h"

namespace mixtrace::analysis {
namespace {

struct RankShare {
  std::int32_t rank = 0;
  FunctionId function{};
  Nanos time = 0;
  Estimates estimated;
  Nanos sampled = 0;
  SampleSummary sampling;
};

// A shown call's tag is the slot of the nearest call of the same name around it. Streams come in
// order of rank, so the table of current shares is rarely renewed.
class ShareCounter : public CallVisitor {
 public:
  ShareCounter(const Scope& scope, SharedNames& names, RankTime time)
      : scope_(scope), time_(time), namesakes_(scope.metadata(), names), shares_(1) {}

  void begin(StreamId stream, Call& /*root*/) { rank_ = scope_.stream(stream).rank; }

  void enter(Call& call, const Call& /*caller*/) {
    if (!call.shown) return;
    if (namesakes_.slot_of(call.function) == Namesakes::kNone) [[unlikely]] {
      current_.resize(namesakes_.add(call.function) + 1);
    }
    call.tag = namesakes_.enter(call.function);
  }

  void finish(const Call& call, const Outcome& outcome) {
    if (outcome.ending == Ending::kOutOfView) return;
    std::uint32_t& current = current_[namesakes_.slot_of(call.function)];
    if (current == 0 || shares_[current].rank != rank_) [[unlikely]] {
      current = shares_.size();
      shares_.push_back({.rank = rank_, .function = call.function});
    }
    RankShare& share = shares_[current];
    if (time_ == RankTime::kSelf) {
      share.time += outcome.self;
    } else if (call.tag == Namesakes::kNone) {
      share.time += outcome.duration;
    }
    share.estimated.add(call.is_start_estimated, outcome.ending);
  }

  void leave(const Call& call) {
    if (call.shown) namesakes_.leave(call.function, call.tag);
  }

  void move_shares_to(std::vector<RankShare>& shares) {
    std::copy_if(shares_.begin(), shares_.end(), std::back_inserter(shares),
                 [](const RankShare& share) { return share.time > 0; });
    shares_ = {};
  }

 private:
  const Scope& scope_;
  RankTime time_;
  std::int32_t rank_ = trace::kNoRank;
  Namesakes namesakes_;
  std::vector<std::uint32_t> current_;  // By slot, the index of its share in this rank.
  std::vector<RankShare> shares_;
};

std::vector<RankShare> shares_of_calls(const Scope& scope, FunctionNames& names, RankTime time,
                                       unsigned workers) {
  SharedNames shared_names(names);
  std::vector<RankShare> shares;
  for (ShareCounter& counter : walk_in_parallel(
           scope, workers, [&] { return ShareCounter(scope, shared_names, time); }, scope.team())) {
    counter.move_shares_to(shares);
  }
  return shares;
}

// Samples are settled path by path, which takes a tree for each rank.
std::vector<RankShare> shares_with_samples(const Scope& scope, FunctionNames& names, RankTime time,
                                           unsigned workers) {
  std::vector<RankShare> shares;
  for (const CallTree& tree :
       build_call_trees(scope, names, {.ranks = Ranks::kOwnApart}, workers)) {
    const std::int32_t rank = scope.metadata().sessions[index_of(tree.session)].rank;
    const std::vector<bool> is_recursive = tree.find_recursion(names);
    std::map<FunctionId, RankShare> by_function;
    for (CallTree::Index node = CallTree::kRoot + 1; node < tree.size(); node++) {
      const Statistics& sums = tree[node].statistics;
      const FunctionId function = tree[node].function;
      RankShare& share = by_function.try_emplace(function, RankShare{rank, function}).first->second;
      share.estimated += sums.estimated;
      share.sampling.add(sums);
      if (time == RankTime::kTotal && is_recursive[node]) continue;
      share.time += time == RankTime::kSelf ? sums.self : sums.total;
      share.sampled += time == RankTime::kSelf ? sums.sampled.self : sums.sampled.total;
    }
    for (const auto& [function, share] : by_function) {
      if (share.time > 0) shares.push_back(share);
    }
  }
  return shares;
}

// `more` is about other ranks than `row`.
void merge(const RankRow& more, RankRow& row) {
  if (std::tie(more.min, more.min_rank) < std::tie(row.min, row.min_rank)) {
    row.min = more.min;
    row.min_rank = more.min_rank;
  }
  if (std::tie(more.max, row.max_rank) > std::tie(row.max, more.max_rank)) {
    row.max = more.max;
    row.max_rank = more.max_rank;
  }
  row.function = std::min(row.function, more.function);
  row.ranks += more.ranks;
  row.sum += more.sum;
  row.estimated += more.estimated;
  row.sampled += more.sampled;
  row.sampling.merge(more.sampling);
}

class RankRowsByName {
 public:
  explicit RankRowsByName(FunctionNames& names) : names_(names) {}

  void add(const RankRow& more) {
    const auto [entry, is_new] = index_.try_emplace(names_.id_of(more.function), rows_.size());
    if (is_new) return rows_.push_back(more);
    merge(more, rows_[entry->second]);
  }
  std::vector<RankRow>& rows() { return rows_; }

 private:
  FunctionNames& names_;
  std::unordered_map<NameId, std::size_t> index_;
  std::vector<RankRow> rows_;
};

std::vector<RankRow> fold_shares(std::vector<RankShare> shares, FunctionNames& names) {
  const auto key = [&](const RankShare& share) {
    return std::pair(share.rank, names.id_of(share.function));
  };
  std::sort(shares.begin(), shares.end(),
            [&](const RankShare& a, const RankShare& b) { return key(a) < key(b); });
  RankRowsByName rows(names);
  for (auto share = shares.begin(); share != shares.end();) {
    RankRow row{share->function, 1, share->rank, share->rank};
    for (const auto first = key(*share); share != shares.end() && key(*share) == first; ++share) {
      row.function = std::min(row.function, share->function);
      row.min = row.max = row.sum += share->time;
      row.estimated += share->estimated;
      row.sampled += share->sampled;
      row.sampling.merge(share->sampling);
    }
    rows.add(row);
  }
  return std::move(rows.rows());
}

std::vector<FunctionId> open_at_end(const trace::Reader& reader, StreamId stream,
                                    trace::Chunk& chunk) {
  std::vector<FunctionId> calls;
  const std::size_t count = reader.chunks(stream).size();
  if (count == 0 || !reader.read_chunk(stream, count - 1, chunk)) return calls;
  for (const trace::OpenCall& call : chunk.open_at_start) calls.push_back(call.function);
  for (const trace::Event& event : chunk.events) {
    if (is_entry(event.kind)) calls.push_back(event.function());
    if (is_exit(event.kind)) calls.pop_back();
  }
  std::erase_if(calls, [&](FunctionId call) {
    return reader.metadata().functions[index_of(call)].kind == trace::FunctionKind::kOffCpu;
  });
  return calls;
}

}  // namespace

std::vector<RankRow> report_ranks(const Scope& scope, FunctionNames& names, RankTime time,
                                  unsigned workers) {
  const trace::Metadata& metadata = scope.metadata();
  const Team& team = scope.team();
  std::vector<RankShare> shares = scope.has_samples()
                                      ? shares_with_samples(scope, names, time, workers)
                                      : shares_of_calls(scope, names, time, workers);
  if (metadata.ranks.empty()) {
    for (RankShare& share : shares) share.rank = std::max(metadata.start.rank, 0);
  }
  std::erase_if(shares, [](const RankShare& share) { return share.rank == trace::kNoRank; });

  RankRowsByName merged(names);
  for (const RankRow& row : team.concatenate(fold_shares(std::move(shares), names)))
    merged.add(row);
  const std::uint64_t count =
      std::max<std::ptrdiff_t>(1, std::count_if(metadata.ranks.begin(), metadata.ranks.end(),
                                                [](const auto& rank) { return rank.selected; }));
  for (RankRow& row : merged.rows()) {
    row.mean = row.sum / count;
    row.sampled /= count;
    if (row.ranks == count) continue;
    row.min = 0;
    row.min_rank = trace::kNoRank;
  }
  return std::move(merged.rows());
}

std::vector<StackGroup> group_final_stacks(const trace::Reader& reader, FunctionNames& names,
                                           unsigned workers) {
  const trace::Metadata& metadata = reader.metadata();
  trace::RankSet troubled;
  for (const trace::Rank& rank : metadata.ranks) {
    if (!rank.end || rank.end->wait_status != 0) troubled.add(rank.number);
  }
  std::vector<Task> tasks = list_tasks(metadata);
  std::erase_if(tasks, [&](const Task& task) { return !troubled.contains(task.rank); });
  std::vector<std::vector<FunctionId>> stacks(tasks.size());
  std::vector<trace::Chunk> chunks(workers);
  parallel_for(tasks.size(), workers, [&](std::size_t index, unsigned worker) {
    stacks[index] = open_at_end(reader, tasks[index].streams.back(), chunks[worker]);
  });

  std::vector<StackGroup> groups;
  std::map<std::pair<bool, std::vector<NameId>>, std::size_t> index_of_stack;
  for (std::size_t index = 0; index < tasks.size(); index++) {
    if (stacks[index].empty()) continue;
    std::vector<NameId> key;
    for (const FunctionId call : stacks[index]) key.push_back(names.id_of(call));
    const bool is_first = tasks[index].is_process();
    const auto [entry, is_new] = index_of_stack.try_emplace({is_first, key}, groups.size());
    if (is_new) groups.push_back({std::move(stacks[index]), is_first});
    groups[entry->second].ranks.add(tasks[index].rank);
  }
  std::stable_sort(groups.begin(), groups.end(), [](const StackGroup& a, const StackGroup& b) {
    return std::pair(!a.is_first_thread, a.ranks.size()) <
           std::pair(!b.is_first_thread, b.ranks.size());
  });
  return groups;
}

}  // namespace mixtrace::analysis
