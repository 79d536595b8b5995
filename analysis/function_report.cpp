#include "analysis/function_report.h"

#include <algorithm>
#include <unordered_map>

#include "analysis/call_tree.h"
#include "analysis/parallel_walk.h"

namespace mixtrace::analysis {
namespace {

// Has counts only for the functions that run, which in a large program are few. A shown call's tag
// is the index of its counts.
class FunctionCounter : public CallVisitor {
 public:
  struct Counts {
    std::uint32_t open = 0;  // Shown calls on the stack now.
    std::uint32_t last_cpu = UINT32_MAX;
    Nanos recursive = 0;
    Statistics statistics;
  };

  FunctionCounter(const Scope& scope, Detail detail)
      : scope_(scope), detail_(detail), slots_(scope.metadata().functions.size()), counts_(1) {}

  bool needs_cpu_time() const { return detail_ == Detail::kCpuTime; }
  // Their time comes from the call tree. But under -C, a sample may be all that keeps a call.
  bool needs_samples() const { return scope_.drops_calls(); }

  void begin(StreamId stream, Call& /*root*/) {
    changes_ = scope_.stream(stream).cpus;
    stay_ = {};
  }

  [[gnu::always_inline]] void enter(Call& call, const Call& /*caller*/) {
    if (!call.shown) return;
    std::uint32_t& slot = slots_[index_of(call.function)];
    if (slot == 0) [[unlikely]] {
      slot = add_slot();
    }
    call.tag = slot;
    counts_[call.tag].open++;
  }

  [[gnu::always_inline]] void finish(const Call& call, const Outcome& outcome) {
    // As in uftrace, a successful exec has no row, since it has no duration.
    if (outcome.ending == Ending::kReplaced && is_exec(scope_.function(call.function))) return;
    if (outcome.ending == Ending::kOutOfView) return;
    Counts& counts = counts_[call.tag];
    counts.statistics.add(call, outcome, counts_in_report(call, outcome), detail_);
    if (detail_ >= Detail::kSpreads) {
      if (!changes_.empty()) note_cpu(counts, call.function, outcome.time);
      // As with FunctionRow::total_time(), only the outermost call of a recursion counts.
      if (needs_cpu_time() && counts.open > 1) counts.statistics.off_cpu -= outcome.off_cpu;
    }
    counts.recursive += counts.open > 1 ? outcome.duration : 0;
  }

  void leave(const Call& call) {
    if (call.shown) counts_[call.tag].open--;
  }

  const Counts& counts(FunctionId function) const { return counts_[slots_[index_of(function)]]; }

  const std::set<std::pair<FunctionId, std::uint32_t>>& cpus() const { return cpus_; }

 private:
  // Before its first switch, a thread runs where that switch is.
  [[gnu::always_inline]] void note_cpu(Counts& counts, FunctionId function, Nanos time) {
    if (time - stay_.begin >= stay_.length) find_stay(time);
    if (std::exchange(counts.last_cpu, stay_.cpu) != stay_.cpu) cpus_.emplace(function, stay_.cpu);
  }

  [[gnu::noinline]] void find_stay(Nanos time) {
    const auto later =
        std::partition_point(changes_.begin() + 1, changes_.end(),
                             [&](const auto& change) { return change.time <= time; });
    stay_ = {time, (later != changes_.end() ? later->time : UINT64_MAX) - time, later[-1].cpu};
  }

  [[gnu::noinline]] std::uint32_t add_slot() {
    counts_.emplace_back();
    return counts_.size() - 1;
  }

  const Scope& scope_;
  Detail detail_;
  std::vector<std::uint32_t> slots_;  // By function. Slot 0 stays empty.
  std::vector<Counts> counts_;
  std::span<const trace::CpuChange> changes_;
  struct Stay {
    Nanos begin = 0, length = 0;
    std::uint32_t cpu = 0;
  } stay_;  // On one CPU, around the latest exit.
  std::set<std::pair<FunctionId, std::uint32_t>> cpus_;
};

// What travels between the members of a team.
struct Part {
  FunctionId function{};
  Statistics statistics;
  Nanos recursive = 0;
};
struct CpuUse {
  FunctionId function{};
  std::uint32_t cpu = 0;
};

class RowsByName {
 public:
  explicit RowsByName(FunctionNames& names) : names_(names) {}

  FunctionRow& operator[](FunctionId function) {
    const auto [entry, is_new] = places_.try_emplace(names_.id_of(function), rows_.size());
    if (is_new) rows_.push_back({.name = names_.of(function), .function = function});
    return rows_[entry->second];
  }

  std::vector<FunctionRow> take() {
    std::erase_if(rows_, [](const FunctionRow& row) {
      return row.statistics.calls == 0 && row.statistics.total == 0;
    });
    std::ranges::sort(rows_, {}, &FunctionRow::function);
    return std::move(rows_);
  }

 private:
  FunctionNames& names_;
  std::unordered_map<NameId, std::size_t> places_;
  std::vector<FunctionRow> rows_;
};

// Samples are settled path by path, so this takes a second walk. A sampled trace has few calls.
void add_sampled_time(const Scope& scope, FunctionNames& names, Detail detail, unsigned workers,
                      RowsByName& rows) {
  for (const CallTree& tree : build_call_trees(scope, names, {}, workers)) {
    const std::vector<bool> is_recursive = tree.find_recursion(names);
    for (const CallTree::Index node : tree.preorder()) {
      if (node == CallTree::kRoot) continue;
      SampledTime sampled = tree[node].statistics.sampled;
      if (is_recursive[node]) sampled.total = sampled.system = 0;
      Statistics& sums = rows[tree[node].function].statistics;
      sums.add(sampled);
      if (detail == Detail::kCpuTime && scope.filters()[index_of(tree[node].function)].is_off_cpu) {
        sums.off_cpu += sampled.total;
      }
    }
  }
}

}  // namespace

std::vector<FunctionRow> report_functions(const Scope& scope, FunctionNames& names, Detail detail,
                                          unsigned workers) {
  const Team& team = Team::current();
  const std::vector<FunctionCounter> counters = walk_in_parallel(
      scope, workers, [&] { return FunctionCounter(scope, detail); }, team);

  std::vector<Part> parts;
  for (std::uint32_t index = 0; index < scope.metadata().functions.size(); index++) {
    Part part{.function = FunctionId{index}};
    for (const FunctionCounter& counter : counters) {
      const FunctionCounter::Counts& counts = counter.counts(part.function);
      if (counts.statistics.empty()) continue;
      part.statistics.merge(counts.statistics);
      part.recursive += counts.recursive;
    }
    if (!part.statistics.empty()) parts.push_back(part);
  }
  parts = team.concatenate(parts);
  std::sort(parts.begin(), parts.end(),
            [](const Part& a, const Part& b) { return a.function < b.function; });

  RowsByName rows(names);
  for (const Part& part : parts) {
    FunctionRow& row = rows[part.function];
    row.statistics.merge(part.statistics);
    row.recursive += part.recursive;
  }
  std::vector<CpuUse> uses;
  for (const FunctionCounter& counter : counters) {
    for (const auto& [function, cpu] : counter.cpus()) uses.push_back({function, cpu});
  }
  for (const CpuUse& use : team.concatenate(uses)) rows[use.function].cpus.insert(use.cpu);
  if (scope.has_samples()) add_sampled_time(scope, names, detail, workers, rows);
  return rows.take();
}

}  // namespace mixtrace::analysis
