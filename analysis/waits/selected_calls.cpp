#include "analysis/waits/selected_calls.h"

#include <algorithm>
#include <cctype>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <utility>

#include "analysis/call_walker.h"
#include "analysis/overview.h"
#include "analysis/waits/gather.h"

namespace mixtrace::analysis {
namespace {

using protocol::FunctionRule;
using trace::mpi::OperationRef;

// Where a thread is, as far as -F and -N care.
struct Standing {
  bool selected = false, excluded = false;

  friend bool operator==(const Standing&, const Standing&) = default;
};

bool passes(Standing standing, const Scope& scope) {
  return !standing.excluded && (standing.selected || !scope.settings().has_selection);
}

struct Change {
  Nanos time = 0;
  Standing standing;
};

using Verdicts = SelectedCalls::Verdicts;

Standing standing_inside(const Call& call) {
  return {call.callee_state.selected, call.callee_state.excluded};
}

// As the MPI probe names it, or in Fortran's spelling. MPI_Wtime and its like have no stand-in.
bool has_probe(const trace::Function& function) {
  const auto lowered = [](std::string text) {
    for (char& letter : text)
      letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
    return text;
  };
  static const std::set<std::string> kNames = [&] {
    std::set<std::string> names;
    protocol::for_each_mpi_function([&](protocol::MpiFunction each) {
      for (const char* ending : {"", "_", "_f08_", "_f08ts_"})
        names.insert(lowered(trace::mpi::function_name(each)) + ending);
    });
    return names;
  }();
  if (code_kind(function) != CodeKind::kMpi) return false;
  const std::string name = lowered(function.symbol);
  return kNames.contains(name.starts_with('p') ? name.substr(1) : name);
}

class ChangeFinder : public CallVisitor {
 public:
  ChangeFinder(const Scope& scope, Verdicts& verdicts) : scope_(scope), verdicts_(verdicts) {}

  void sample(const SampledStack& stack) {
    if (!scope_.is_in_range(stack.sample.time)) return;
    const Standing known = changes_.empty() ? Standing{} : changes_.back().standing;
    const Call* named = nullptr;
    for (const Call& frame : stack.frames) {
      if (has_probe(scope_.function(frame.function))) {
        if (named == nullptr) return;
        verdicts_.function = named->function;
        verdicts_.misjudged_time += stack.sample.cpu;
        return;
      }
      if (passes(standing_inside(frame), scope_) == passes(known, scope_)) {
        named = nullptr;
      } else if (named == nullptr) {
        named = &frame;
      }
    }
  }

  // They tell the untraced functions of a library through which a slow MPI call was made.
  bool needs_samples() const { return true; }

  void at(const trace::Event& event) { now_ = event.time; }

  void enter(Call& call, const Call& /*caller*/) {
    const Standing outer = changes_.empty() ? Standing{} : changes_.back().standing;
    const Standing inner = standing_inside(call);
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

  std::vector<Change> changes() const { return changes_; }

 private:
  const Scope& scope_;
  Verdicts& verdicts_;
  Nanos now_ = 0;
  std::vector<Standing> outer_;
  std::vector<Change> changes_;
};

// By time. The calls that never return hold to the end.
std::vector<Change> find_changes(const Scope& scope, const Scope& wide, StreamId stream,
                                 Verdicts& verdicts) {
  ChangeFinder finder(scope, verdicts);
  CallWalker walker(wide, stream, finder);
  trace::Chunk chunk;
  for (std::size_t index = 0; index < wide.reader().chunks(stream).size(); index++) {
    if (walker.open_chunk(index, chunk)) walker.walk(chunk.events);
  }
  std::vector<Change> changes = finder.changes();
  walker.detach();  // It takes the samples after the last event.
  return changes;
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

Verdicts judge_calls(const Scope& scope, const Scope& wide, const RankLog& log,
                     const std::vector<bool>& has_stream, NamedFunctions named) {
  std::map<StreamId, std::vector<Change>> changes;
  Verdicts verdicts;
  verdicts.passes.reserve(log.calls.size());
  for (const trace::mpi::Call& call : log.calls) {
    // Hooks and stand-ins read the clock apart, so the ends of a call may seem to be outside its
    // caller.
    const Nanos middle = call.begin + (call.end - call.begin) / 2;
    bool is_chosen = has_stream[index_of(call.stream)] && scope.is_tracing_before(middle + 1);
    if (is_chosen && scope.selects_by_callers()) {
      const auto [entry, is_new] = changes.try_emplace(call.stream);
      if (is_new) entry->second = find_changes(scope, wide, call.stream, verdicts);
      const auto next = std::ranges::upper_bound(entry->second, middle, {}, &Change::time);
      const Standing around = next == entry->second.begin() ? Standing{} : next[-1].standing;
      const Standing own = named.of(call);
      is_chosen = passes({around.selected || own.selected, around.excluded || own.excluded}, scope);
    }
    verdicts.passes.push_back(is_chosen ? 1 : 0);
    if (is_chosen && scope.is_in_range(middle)) verdicts.chosen_time += call.end - call.begin;
  }
  return verdicts;
}

}  // namespace

SelectedCalls::SelectedCalls(const Scope& scope, const MessageLog& messages)
    : scope_(scope), logs_(messages.logs) {
  const Scope wide = scope.widened();
  const NamedFunctions named(scope);
  std::vector<bool> has_stream(scope.metadata().streams.size());
  for (const StreamId stream : scope.streams()) has_stream[index_of(stream)] = true;
  verdicts_ = compute_in_team(
      scope.team(), logs_.size(),
      [&](std::size_t log) { return judge_calls(scope, wide, logs_[log], has_stream, named); },
      [](Verdicts& verdicts, auto& visit) {
        visit(verdicts.passes);
        visit(verdicts.chosen_time);
        visit(verdicts.misjudged_time);
        visit(verdicts.function);
      });
}

std::optional<FunctionId> SelectedCalls::find_obstacle(Subject subject) const {
  constexpr Nanos kChosenPerHarmless = 20;
  Nanos chosen = 0, misjudged = 0;
  for (const Verdicts& each : verdicts_) {
    chosen += each.chosen_time;
    misjudged += each.misjudged_time;
  }
  if (misjudged <= (subject == Subject::kWaits ? chosen / kChosenPerHarmless : 0))
    return std::nullopt;
  return std::ranges::max_element(verdicts_, {}, &Verdicts::misjudged_time)->function;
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
