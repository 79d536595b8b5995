#include "probes/memory/analysis.h"

#include <set>

#include "analysis/tracks.h"
#include "probes/memory/wire.h"

namespace mixtrace::analysis {
namespace {

using namespace protocol::memory;
using trace::PathId;
using trace::TrackedProcess;
using trace::TrackTally;

// The sites of one process that make up one row.
struct MemoryTotals {
  MemoryUse use;
  std::set<std::uint64_t> accounts, path_accounts;

  void add(const TrackTally& site, std::uint64_t account) {
    const std::uint64_t bytes = site.counters[kBytes];
    use.allocations += site.counters[kAllocations];
    use.bytes += bytes;
    use.leaked += bytes - std::min(bytes, site.counters[kFreedBytes]);
    accounts.insert(account);
    path_accounts.insert(site.counters[kItsPath]);
  }
};

class Profiler {
 public:
  Profiler(const Scope& scope, FunctionNames& names) : scope_(scope), names_(names) {}

  void add(const TrackedProcess& process, const TrackedThreads& threads) {
    peaks_.clear();
    std::uint64_t heap = 0;
    for (const TrackTally& tally : process.tallies) {
      if (tally.type != kSite) peaks_[tally.number] = tally.counters[kPeak];
      if (tally.type == kHeap) heap = tally.number;
      if (tally.type != kClassTrouble) continue;
      profile_.class_ends_without_begin += tally.counters[kEndsWithoutBegin];
      profile_.classes_too_deep += tally.counters[kNestedTooDeep];
    }

    const std::vector<bool> selected = select_paths(scope_, process);
    const std::vector<CallTree::Index> nodes = place_paths(process);
    std::map<NameId, MemoryTotals> functions;
    std::map<CallTree::Index, MemoryTotals> paths;
    std::map<std::string_view, MemoryTotals> classes;
    MemoryTotals whole;
    profile_.has_bounds_for_peaks |= !threads.selects_all;
    for (const TrackTally& site : process.tallies) {
      if (site.type != kSite || site.counters[kAllocations] == 0) continue;
      if (!selected[trace::index_of(site.path)]) {
        profile_.has_bounds_for_peaks = true;
        continue;
      }
      const trace::FunctionId function = process.function(site.path);
      profile_.functions.try_emplace(names_.id_of(function), MemoryProfile::OfFunction{function});
      functions[names_.id_of(function)].add(site, site.counters[kItsFunction]);
      paths[nodes[trace::index_of(site.path)]].add(site, site.counters[kItsPath]);
      whole.add(site, heap);
      const auto text = static_cast<trace::TextId>(site.key.words[0]);
      if (text != trace::TextId{}) classes[process.text(text)].add(site, site.counters[kItsClass]);
    }
    for (const auto& [name, row] : functions) profile_.functions[name].use.merge(use_of(row));
    for (const auto& [node, row] : paths) profile_.path_uses[node].merge(use_of(row));
    for (const auto& [name, row] : classes)
      profile_.classes[{std::string(name), process.rank}].merge(use_of(row));
    profile_.ranks[process.rank].merge(use_of(whole));
  }

  MemoryProfile finish() { return std::move(profile_); }

 private:
  std::vector<CallTree::Index> place_paths(const TrackedProcess& process) {
    std::vector<CallTree::Index> nodes(process.paths.size(), CallTree::kRoot);
    for (std::size_t id = 1; id < nodes.size(); id++) {
      const trace::TrackPath& path = process.paths[id];
      nodes[id] = profile_.paths.child(nodes[trace::index_of(path.parent)], path.function, names_);
    }
    return nodes;
  }

  std::uint64_t sum_of_peaks(const std::set<std::uint64_t>& accounts) const {
    std::uint64_t sum = 0;
    for (const std::uint64_t account : accounts) {
      if (const auto found = peaks_.find(account); found != peaks_.end()) sum += found->second;
    }
    return sum;
  }

  // A row that is all of one account has its peak, and each other bound is then no lower.
  MemoryUse use_of(const MemoryTotals& row) const {
    MemoryUse use = row.use;
    use.peak = std::min({sum_of_peaks(row.accounts), sum_of_peaks(row.path_accounts), use.bytes});
    return use;
  }

  const Scope& scope_;
  FunctionNames& names_;
  MemoryProfile profile_;
  std::map<std::uint64_t, std::uint64_t> peaks_;  // By account, in the process at hand.
};

// The allocations of the processes that ran one executable.
class MemoryTree {
 public:
  explicit MemoryTree(trace::SessionId session) { tree_.session = session; }

  void add(const Scope& scope, std::vector<FunctionId> path, const TrackTally& site,
           FunctionNames& names) {
    const Statistics amount{.calls = site.counters[kAllocations], .total = site.counters[kBytes]};
    auto inside = path.begin();
    if (scope.has_focus()) {
      inside = std::ranges::find_if(
          path, [&](FunctionId function) { return scope.filters()[index_of(function)].focus; });
      if (inside == path.end()) return;
      tree_[CallTree::kRoot].function = *inside++;
      add_backtrace({path.begin(), inside}, amount, names);
    }
    CallTree::Index node = CallTree::kRoot;
    for (tree_[node].statistics.merge(amount); inside != path.end(); ++inside) {
      node = tree_.child(node, *inside, names);
      tree_[node].statistics.merge(amount);
    }
    tree_[node].statistics.self += amount.total;
  }

  CallTree finish() {
    const auto is_larger = [](const auto& a, const auto& b) {
      return a.statistics.total > b.statistics.total;
    };
    tree_.sort_children(is_larger);
    for (auto& [names, backtrace] : backtraces_) tree_.backtraces.push_back(std::move(backtrace));
    // `graph` prints the last first.
    std::stable_sort(tree_.backtraces.begin(), tree_.backtraces.end(),
                     [&](const auto& a, const auto& b) { return is_larger(b, a); });
    return std::move(tree_);
  }

 private:
  void add_backtrace(std::vector<FunctionId> functions, const Statistics& amount,
                     FunctionNames& names) {
    std::vector<NameId> key(functions.size());
    std::ranges::transform(functions, key.begin(), [&](FunctionId id) { return names.id_of(id); });
    Backtrace& backtrace = backtraces_[key];
    backtrace.functions = std::move(functions);
    backtrace.statistics.merge(amount);
  }

  CallTree tree_;
  std::map<std::vector<NameId>, Backtrace> backtraces_;
};

std::vector<HeapSample> history_of(const TrackedProcess& process) {
  std::vector<HeapSample> samples;
  for (const trace::TrackRecord& record : process.records_by_time()) {
    if (record.type == kHeapSample) samples.push_back({record.time, record.as<std::uint64_t>()});
  }
  const auto heap = std::ranges::find(process.tallies, kHeap, &TrackTally::type);
  if (samples.empty() || heap == process.tallies.end()) return samples;
  const trace::Nanos last_record = samples.back().time;
  const auto add = [&](trace::Nanos time, std::uint64_t live) {
    samples.push_back({std::max(samples.back().time, std::min(time, process.end)), live});
  };
  for (const auto& [value, ticks] :
       {std::pair(kWaitingHigh, kWaitingHighTicks), std::pair(kWaitingLast, kWaitingLastTicks)}) {
    if (heap->counters[ticks] != 0)
      add(last_record + process.duration(heap->counters[ticks]), heap->counters[value]);
  }
  add(process.end, heap->counters[kLive]);
  return samples;
}

}  // namespace

MemoryProfile profile_memory(const Scope& scope, FunctionNames& names) {
  Profiler profiler(scope, names);
  read_track(scope, protocol::kMemoryTrack,
             [&](const TrackedProcess& process, const TrackedThreads& threads) {
               profiler.add(process, threads);
             });
  return profiler.finish();
}

std::vector<CallTree> build_memory_trees(const Scope& scope, FunctionNames& names) {
  std::vector<MemoryTree> trees;
  std::map<std::string, std::size_t> by_executable;
  read_track(scope, protocol::kMemoryTrack,
             [&](const TrackedProcess& process, const TrackedThreads& threads) {
               const std::optional<trace::StreamId> stream = threads.stream_of(process.pid);
               const trace::SessionId session =
                   stream ? scope.stream(*stream).session : trace::SessionId{};
               if (index_of(session) >= scope.metadata().sessions.size()) return;
               const auto [place, is_new] = by_executable.try_emplace(
                   scope.metadata().sessions[index_of(session)].executable, trees.size());
               if (is_new) trees.emplace_back(session);
               const std::vector<bool> selected = select_paths(scope, process);
               for (const TrackTally& site : process.tallies) {
                 if (site.type != kSite || !selected[trace::index_of(site.path)]) continue;
                 trees[place->second].add(scope,
                                          site.path != PathId{} ? process.functions(site.path)
                                                                : std::vector{FunctionId{}},
                                          site, names);
               }
             });
  std::vector<CallTree> finished;
  finished.reserve(trees.size());
  for (MemoryTree& tree : trees) finished.push_back(tree.finish());
  std::erase_if(finished,
                [](const CallTree& tree) { return tree[CallTree::kRoot].statistics.empty(); });
  return finished;
}

void for_each_heap_history(
    const Scope& scope,
    const std::function<void(trace::StreamId, const std::vector<HeapSample>&)>& visit) {
  // The heap is the process's, so the samples of threads that --tid leaves out count too.
  std::map<std::pair<std::int32_t, std::uint32_t>, trace::StreamId> streams;
  read_track(scope, protocol::kMemoryTrack,
             [&](const TrackedProcess& process, const TrackedThreads& threads) {
               if (const std::optional<trace::StreamId> stream = threads.stream_of(0))
                 streams[{process.rank, process.number}] = *stream;
             });
  scope.reader().read_track(protocol::kMemoryTrack, [&](const TrackedProcess& process) {
    if (const auto found = streams.find({process.rank, process.number}); found != streams.end())
      visit(found->second, history_of(process));
  });
}

}  // namespace mixtrace::analysis
