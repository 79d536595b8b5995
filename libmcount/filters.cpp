#include "libmcount/filters.h"

#include <csignal>

#include "libmcount/event_log.h"

namespace mixtrace::runtime {
namespace {

using protocol::Admission;
using protocol::FunctionRule;
using protocol::SignalAction;

constinit thread_local bool finish_is_due = false;

void on_trigger_signal(int number) {
  const SignalAction action = process.settings.signal_actions[number];
  if (action == SignalAction::kFinish) {
    process.control->finished = 1;
  } else {
    toggle_tracing(action == SignalAction::kTraceOn);
  }
}

bool is_rest_of(const Frame& caller, std::uint32_t function) {
  const auto tags_of = [](std::uint32_t id) {
    return property_of<protocol::SplitTags>(id, protocol::FunctionProperty::kSplit);
  };
  const protocol::SplitTags* const part = tags_of(function);
  if (part == nullptr || part->as_part == 0 || !caller.kept) return false;
  const protocol::SplitTags* const head = tags_of(caller.info.function);
  return head != nullptr && head->as_head == part->as_part;
}

// The head has used the level, unless the function's rule has just refilled the depth.
Admission admit(const protocol::FilterSettings& settings, const FunctionRule& rule, bool is_rest,
                protocol::FilterState& state) {
  if (!is_rest || state.depth_used == 0) [[likely]] {
    return protocol::admit_call(settings, rule, is_tracing(), state);
  }
  FunctionRule of_part = rule;
  of_part.flags |= FunctionRule::kSplitPart;
  return protocol::admit_call(settings, of_part, is_tracing(), state);
}

}  // namespace

Admission judge_call(std::uint32_t function, const Frame& caller,
                     const machine::EntryRegisters* registers, protocol::FilterState& state) {
  if (process.control->finished.load(std::memory_order_relaxed) != 0) return Admission::kDropped;
  const protocol::FilterSettings settings = process.control->filters.load();
  const FunctionRule& rule = rule_of(function);
  const bool holds =
      !rule.has(FunctionRule::kCondition) || registers == nullptr ||
      rule.condition.holds_for(registers->argument(static_cast<int>(rule.condition.argument) - 1));
  if (!protocol::select_call(settings, rule, holds, state)) return Admission::kDropped;
  if (rule.is_named()) {
    if (rule.has(FunctionRule::kTraceOn)) toggle_tracing(true);
    if (rule.has(FunctionRule::kTraceOff)) toggle_tracing(false);
    if (rule.has(FunctionRule::kFinish)) finish_is_due = true;
  }
  return admit(settings, rule, is_rest_of(caller, function), state);
}

Admission judge_resumed_call(std::uint32_t function, const Frame& caller,
                             protocol::FilterState& state) {
  const protocol::FilterSettings settings = process.control->filters.load();
  const FunctionRule& rule = rule_of(function);
  if (!protocol::select_call(settings, rule, true, state)) return Admission::kDropped;
  return admit(settings, rule, is_rest_of(caller, function), state);
}

void finish_if_triggered(Thread& thread) {
  if (!finish_is_due) [[likely]] {
    return;
  }
  finish_is_due = false;
  if (is_tracing()) keep_open_calls(thread, read_clock());
  process.control->finished = 1;
}

Ticks required_ticks(const Thread& thread) {
  const std::uint64_t nanos = protocol::required_duration(
      process.control->filters.load(), rule_of(thread.top->info.function), thread.filter);
  if (nanos == protocol::kNeverLongEnough) return protocol::kNeverLongEnough;
  const Ticks ticks = nanos_to_ticks(nanos), slack = slack_of(*thread.top, thread.held[-1]);
  return ticks > slack ? ticks - slack : 0;
}

bool admits_event(const Thread& thread) {
  return is_tracing() && protocol::admits_event(process.control->filters.load(), thread.filter);
}

void install_signal_triggers(std::uint64_t sigaction_body) {
  // The C library's own code, which needs no initialising, adds the restorer that we would lack.
  const auto real =
      reinterpret_cast<int (*)(int, const struct sigaction*, struct sigaction*)>(sigaction_body);
  for (int number = 1; number < protocol::kSignalCount; number++) {
    if (process.settings.signal_actions[number] == SignalAction::kNone) continue;
    struct sigaction action {};
    action.sa_handler = on_trigger_signal;
    action.sa_flags = SA_RESTART;
    real(number, &action, nullptr);
  }
}

}  // namespace mixtrace::runtime
