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
    switch_tracing(action == SignalAction::kTraceOn);
  }
}

}  // namespace

Admission judge_call(std::uint32_t function, const machine::EntryRegisters* registers,
                     protocol::FilterState& state) {
  if (process.control->finished.load(std::memory_order_relaxed) != 0) return Admission::kDropped;
  const protocol::FilterSettings settings = process.control->filters.load();
  const FunctionRule& rule = rule_of(function);
  const bool holds =
      !rule.has(FunctionRule::kCondition) || registers == nullptr ||
      rule.condition.holds_for(registers->argument(static_cast<int>(rule.condition.argument) - 1));
  if (!protocol::select_call(settings, rule, holds, state)) return Admission::kDropped;
  if (rule.is_named()) {
    if (rule.has(FunctionRule::kTraceOn)) switch_tracing(true);
    if (rule.has(FunctionRule::kTraceOff)) switch_tracing(false);
    if (rule.has(FunctionRule::kFinish)) finish_is_due = true;
  }
  return protocol::admit_call(settings, rule, is_tracing(), state);
}

Admission judge_resumed_call(std::uint32_t function, protocol::FilterState& state) {
  const protocol::FilterSettings settings = process.control->filters.load();
  const FunctionRule& rule = rule_of(function);
  if (!protocol::select_call(settings, rule, true, state)) return Admission::kDropped;
  return protocol::admit_call(settings, rule, is_tracing(), state);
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
