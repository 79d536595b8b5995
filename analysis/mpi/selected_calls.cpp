#include "analysis/mpi/selected_calls.h"

#include <algorithm>
#include <map>
#include <string>
#include <string_view>
#include <utility>

#include "analysis/call_walker.h"
#include "analysis/mpi/gather.h"

namespace mixtrace::analysis {
namespace {

using protocol::FunctionRule;
using trace::mpi::OperationRef;

// Where a thread is, as far as -F and -N care.
struct Standing {
  bool selected = false, excluded = false;

  friend bool operator==(const Standing&, const Standing&) = default;
};
struct Change {
  Nanos time = 0;
  Standing standing;
};

class ChangeFinder : public CallVisitor {
 public:
  // They tell the untraced functions of a library through which a slow MPI call was made.
  bool needs_samples() const { return true; }

  void at(const trace::Event& event) { now_ = event.time; }

  void enter(Call& call, const Call& /*caller*/) {
    const Standing outer = changes_.empty() ? Standing{} : changes_.back().standing;
    const Standing inner{call.callee_state.selected, call.callee_state.excluded};
    call.tag = outer != inner ? 1 : 0;
    if (outer == inner) return;
    outer_.push_back(outer);
    changes_.push_back({call.entered, inner});
  }

  void leave(const Call& call) {
    if (call.tag == 0) return;
    changes_.push_back({std::max(now_, changes_.back().time), outer_.back()});
    outer_.pop_back();
  }

  std::vector<Change> take_changes() { return std::move(changes_); }

 private:
  Nanos now_ = 0;
  std::vector<Standing> outer_;
  std::vector<Change> changes_;
};

// By time. The calls that never return hold to the end.
std::vector<Change> find_changes(const Scope& wide, StreamId stream) {
  ChangeFinder finder;
  CallWalker walker(wide, stream, finder);
  trace::Chunk chunk;
  for (std::size_t index = 0; index < wide.reader().chunks(stream).size(); index++) {
    if (walker.open_chunk(index, chunk)) walker.walk(chunk.events);
  }
  return finder.take_changes();
}

// An MPI function that -F or -N names counts by that name, as most of its calls are too short to
// have been kept.
class NamedFunctions {
 public:
  explicit NamedFunctions(const Scope& scope) {
    for (std::size_t index = 0; index < scope.filters().size(); index++) {
      const FunctionRule& rule = scope.filters()[index].rule;
      const Standing named{rule.has(FunctionRule::kSelect), rule.has(FunctionRule::kExclude)};
      if (named == Standing{} || rule.has(FunctionRule::kCondition)) continue;
      by_name_[scope.metadata().functions[index].symbol] = named;
    }
  }

  Standing of(const trace::mpi::Call& call) {
    const auto [entry, is_new] = by_function_.try_emplace({call.function, call.form});
    if (is_new) {
      const auto found = by_name_.find(trace::mpi::function_name({call.function, call.form}));
      if (found != by_name_.end()) entry->second = found->second;
    }
    return entry->second;
  }

 private:
  std::map<std::string_view, Standing> by_name_;
  std::map<std::pair<std::uint8_t, protocol::MpiForm>, Standing> by_function_;
};

std::vector<std::uint8_t> judge_calls(const Scope& scope, const Scope& wide, const RankLog& log,
                                      const std::vector<bool>& has_stream, NamedFunctions named) {
  std::map<StreamId, std::vector<Change>> changes;
  std::vector<std::uint8_t> passes;
  passes.reserve(log.calls.size());
  for (const trace::mpi::Call& call : log.calls) {
    // Hooks and probes read the clock apart, so the ends of a call may seem to be outside its
    // caller.
    const Nanos middle = call.begin + (call.end - call.begin) / 2;
    bool is_chosen = has_stream[index_of(call.stream)] && scope.is_tracing_before(middle + 1);
    if (is_chosen && scope.selects_by_callers()) {
      const auto [entry, is_new] = changes.try_emplace(call.stream);
      if (is_new) entry->second = find_changes(wide, call.stream);
      const auto next = std::ranges::upper_bound(entry->second, middle, {}, &Change::time);
      const Standing around = next == entry->second.begin() ? Standing{} : next[-1].standing;
      const Standing own = named.of(call);
      is_chosen = !around.excluded && !own.excluded &&
                  (around.selected || own.selected || !scope.settings().has_selection);
    }
    passes.push_back(is_chosen ? 1 : 0);
  }
  return passes;
}

}  // namespace

SelectedCalls::SelectedCalls(const Scope& scope, const MessageLog& messages)
    : scope_(scope), logs_(messages.logs) {
  const Scope wide = scope.widened();
  const NamedFunctions named(scope);
  std::vector<bool> has_stream(scope.metadata().streams.size());
  for (const StreamId stream : scope.streams()) has_stream[index_of(stream)] = true;
  passes_ = compute_in_team(
      logs_.size(),
      [&](std::size_t log) { return judge_calls(scope, wide, logs_[log], has_stream, named); },
      [](std::vector<std::uint8_t>& passes, auto& visit) { visit(passes); });
}

bool SelectedCalls::passes(OperationRef ref) const {
  const trace::mpi::Operation& operation = operation_at(logs_, ref);
  return has_call(ref.log, operation.posted) ||
         (operation.completed != trace::mpi::kNoCall && has_call(ref.log, operation.completed));
}

bool SelectedCalls::has_operation(OperationRef ref) const {
  return scope_.is_in_range(posting_call(logs_, ref).begin) && passes(ref);
}

bool SelectedCalls::has_message(const trace::mpi::Message& message) const {
  return scope_.is_in_range(posting_call(logs_, message.send).begin) &&
         (passes(message.send) || passes(message.receive));
}

bool SelectedCalls::has_unmatched(OperationRef ref) const {
  if (completing_call(logs_, ref) != nullptr) return has_operation(ref);
  return posting_call(logs_, ref).begin <= scope_.range_end() && passes(ref);
}

}  // namespace mixtrace::analysis
