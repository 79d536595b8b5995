#include "analysis/function_report.h"

#include <algorithm>
#include <unordered_map>

#include "analysis/busiest_line.h"
#include "analysis/call_tree.h"
#include "analysis/namesakes.h"
#include "analysis/parallel_walk.h"

namespace mixtrace::analysis {
namespace {

// A shown call's tag is the slot of the nearest call of the same name around it.
class FunctionCounter : public CallVisitor {
 public:
  struct Counts {
    std::uint32_t last_cpu = UINT32_MAX;
    Nanos in_namesakes = 0;  // In the nearest calls of the same name inside its own.
    Statistics statistics;
  };

  FunctionCounter(const Scope& scope, SharedNames& names, Detail detail)
      : scope_(scope), detail_(detail), namesakes_(scope.metadata(), names), counts_(1) {}

  bool needs_cpu_time() const { return detail_ == Detail::kCpuTime; }
  // Their time comes from the call tree. But under -C, a sample may be all that keeps a call.
  bool needs_samples() const { return scope_.drops_calls(); }

  void begin(StreamId stream, Call& /*root*/) {
    changes_ = scope_.stream(stream).cpus;
    stay_ = {};
  }

  // The filters must judge a call as they do for the call tree, which has the time of these.
  static std::uint32_t enter_sampled_callers(const Call& caller,
                                             std::span<const Call> /*callers*/) {
    return caller.tag;
  }

  [[gnu::always_inline]] void enter(Call& call, const Call& /*caller*/) {
    if (!call.shown) return;
    if (namesakes_.slot_of(call.function) == Namesakes::kNone) [[unlikely]] {
      add_slot(call.function);
    }
    call.tag = namesakes_.enter(call.function);
  }

  [[gnu::always_inline]] void finish(const Call& call, const Outcome& outcome) {
    // As in uftrace, a successful exec has no row, since it has no duration.
    if (outcome.ending == Ending::kReplaced && is_exec(scope_.function(call.function))) return;
    if (outcome.ending == Ending::kOutOfView) return;
    Counts& counts = counts_[namesakes_.slot_of(call.function)];
    const bool is_nested = call.tag != Namesakes::kNone;
    counts.statistics.add(call, outcome, counts_in_report(call, outcome), detail_);
    if (detail_ >= Detail::kSpreads) {
      if (!changes_.empty()) note_cpu(counts, call.function, outcome.time);
      // As with FunctionRow::total_time(), only the outermost call of a recursion counts.
      if (needs_cpu_time() && is_nested) counts.statistics.off_cpu -= outcome.off_cpu;
    }
    if (is_nested) counts_[call.tag].in_namesakes += outcome.duration;
  }

  void leave(const Call& call) {
    if (call.shown) namesakes_.leave(call.function, call.tag);
  }

  const Counts& counts(FunctionId function) const { return counts_[namesakes_.slot_of(function)]; }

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

  [[gnu::noinline]] void add_slot(FunctionId function) {
    counts_.resize(namesakes_.add(function) + 1);
  }

  const Scope& scope_;
  Detail detail_;
  Namesakes namesakes_;
  std::vector<Counts> counts_;  // By slot. The first stays empty.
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
  Nanos in_namesakes = 0;
};
struct CpuUse {
  FunctionId function{};
  std::uint32_t cpu = 0;
};

class RowsByName {
 public:
  RowsByName(const trace::Metadata& metadata, FunctionNames& names)
      : metadata_(metadata), names_(names) {}

  FunctionRow& operator[](FunctionId function) {
    const auto [entry, is_new] = places_.try_emplace(names_.id_of(function), rows_.size());
    if (is_new) rows_.push_back({.name = names_.of(function), .function = function});
    return rows_[entry->second];
  }

  // Each moment of a row's total belongs to the innermost of its functions.
  void credit_line(FunctionId function, Nanos total, Nanos in_namesakes) {
    lines_[names_.id_of(function)].add(metadata_, function,
                                       static_cast<std::int64_t>(total - in_namesakes));
  }

  std::vector<FunctionRow> take() {
    for (FunctionRow& row : rows_) {
      row.function = lines_[names_.id_of(row.function)].function_or(row.function);
    }
    std::erase_if(rows_, [](const FunctionRow& row) {
      return row.statistics.calls == 0 && row.statistics.total == 0;
    });
    std::ranges::sort(rows_, {}, &FunctionRow::function);
    return std::move(rows_);
  }

 private:
  const trace::Metadata& metadata_;
  FunctionNames& names_;
  std::unordered_map<NameId, BusiestLine> lines_;
  std::unordered_map<NameId, std::size_t> places_;
  std::vector<FunctionRow> rows_;
};

// Samples are settled path by path, so this takes a second walk. A sampled trace has few calls.
void add_sampled_time(const Scope& scope, FunctionNames& names, Detail detail, unsigned workers,
                      RowsByName& rows) {
  for (const CallTree& tree : build_call_trees(scope, names, {}, workers)) {
    const std::vector<CallTree::Index> outer = tree.find_outer_namesakes(names);
    for (const CallTree::Index node : tree.preorder()) {
      if (node == CallTree::kRoot) continue;
      SampledTime sampled = tree[node].statistics.sampled;
      rows.credit_line(tree[node].function, sampled.total, 0);
      if (outer[node] != CallTree::kRoot) {
        rows.credit_line(tree[outer[node]].function, 0, sampled.total);
        sampled.total = sampled.system = 0;
      }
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
  const Team& team = scope.team();
  SharedNames shared_names(names);
  const std::vector<FunctionCounter> counters = walk_in_parallel(
      scope, workers, [&] { return FunctionCounter(scope, shared_names, detail); }, team);

  std::vector<Part> parts;
  for (std::uint32_t index = 0; index < scope.metadata().functions.size(); index++) {
    Part part{.function = FunctionId{index}};
    for (const FunctionCounter& counter : counters) {
      const FunctionCounter::Counts& counts = counter.counts(part.function);
      if (!counts.statistics.empty()) part.statistics.merge(counts.statistics);
      part.in_namesakes += counts.in_namesakes;
    }
    if (!part.statistics.empty() || part.in_namesakes > 0) parts.push_back(part);
  }
  parts = team.concatenate(parts);
  std::sort(parts.begin(), parts.end(),
            [](const Part& a, const Part& b) { return a.function < b.function; });

  RowsByName rows(scope.metadata(), names);
  for (const Part& part : parts) {
    FunctionRow& row = rows[part.function];
    row.statistics.merge(part.statistics);
    row.recursive += part.in_namesakes;
    rows.credit_line(part.function, part.statistics.total, part.in_namesakes);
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
