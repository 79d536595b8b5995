#include "trace/kernel_events.h"

#include <algorithm>

#include "libtraceevent/page_decoder.h"
#include "trace/events.h"
#include "trace/perf_record.h"
#include "trace/reader.h"
#include "trace/values.h"

namespace mixtrace::trace {
namespace {

// With more than this, the thread runs again and the record of that is lost.
constexpr std::size_t kMostEventsAroundSwitch = 256;
constexpr std::uint32_t kSwitchInEvent = 200001;

}  // namespace

std::optional<KernelEvent::Kind> kind_of(const kernel::PerfRecord& record) {
  const auto has = [&](unsigned flag) { return (record.flags & flag) != 0; };
  switch (record.type) {
    case PERF_RECORD_SWITCH:
      if (!has(PERF_RECORD_MISC_SWITCH_OUT)) return KernelEvent::kSwitchIn;
      return has(PERF_RECORD_MISC_SWITCH_OUT_PREEMPT) ? KernelEvent::kPreemption
                                                      : KernelEvent::kSleep;
    case PERF_RECORD_FORK:
      return KernelEvent::kTaskNew;
    case PERF_RECORD_EXIT:
      return KernelEvent::kTaskExit;
    case PERF_RECORD_COMM:
      return has(PERF_RECORD_MISC_COMM_EXEC) ? KernelEvent::kExec : KernelEvent::kTaskName;
    default:
      return std::nullopt;
  }
}

KernelEvent event_of(const kernel::TraceRecord& record, FunctionId function) {
  return {.time = record.time,
          .function = function,
          .depth = static_cast<std::uint16_t>(record.depth),
          .kind = record.kind == kernel::TraceRecord::kEntry  ? KernelEvent::kEntry
                  : record.kind == kernel::TraceRecord::kExit ? KernelEvent::kExit
                                                              : KernelEvent::kTracepoint};
}

std::uint32_t add_text(Payloads& payloads, std::string_view text) {
  std::string payload;
  append_value(payload, {.format = ValueFormat::kString, .bytes = text});
  return payloads.add(payload);
}

Function scheduler_function(KernelEvent::Kind kind) {
  constexpr FunctionKind kOffCpu = FunctionKind::kOffCpu;
  switch (kind) {
    case KernelEvent::kSleep:
      return {.symbol = "linux:schedule", .kind = kOffCpu, .address = 200002};
    case KernelEvent::kPreemption:
      return {.symbol = "linux:schedule (pre-empted)", .kind = kOffCpu, .address = 200007};
    case KernelEvent::kSwitchIn:
      return {.symbol = "linux:sched-in", .address = kSwitchInEvent};
    case KernelEvent::kTaskNew:
      return {.symbol = "linux:task-new", .address = 200004};
    case KernelEvent::kTaskExit:
      return {.symbol = "linux:task-exit", .address = 200005};
    default:
      return {.symbol = "linux:task-name", .address = kTaskNameEvent};
  }
}

void KernelNesting::emit(Nanos time, FunctionId function, EventKind kind, std::vector<Event>& out) {
  time_ = std::max(time_, time);
  out.push_back({time_, index_of(function), kind});
}

void KernelNesting::add(const KernelEvent& event, std::vector<Event>& out) {
  if (event.kind == KernelEvent::kSwitchIn) return resume(event.time, EventKind::kExit, out);
  if (off_cpu_ && !event.is_switch_out() && around_switch_.size() < kMostEventsAroundSwitch) {
    return around_switch_.push_back(event);
  }
  resume(time_, EventKind::kEstimatedExit, out);
  if (!event.is_switch_out()) return add_on_cpu(event, out);
  emit(event.time, event.function, EventKind::kEntry, out);
  off_cpu_ = {event.function, time_};
}

void KernelNesting::resume(Nanos time, EventKind kind, std::vector<Event>& out) {
  if (!off_cpu_) return;
  emit(time, off_cpu_->function, kind, out);
  off_cpu_.reset();
  for (const KernelEvent& event : around_switch_) add_on_cpu(event, out);
  around_switch_.clear();
}

void KernelNesting::add_on_cpu(const KernelEvent& event, std::vector<Event>& out) {
  if (event.kind != KernelEvent::kEntry && event.kind != KernelEvent::kExit) {
    emit(event.time, event.function, EventKind::kMarker, out);
    out.back().payload = event.payload;
    return;
  }
  while (!frames_.empty() && frames_.back().depth >= event.depth) {
    if (event.kind == KernelEvent::kExit && frames_.back().depth == event.depth &&
        frames_.back().function == event.function) {
      return leave(event.time, EventKind::kExit, out);
    }
    leave(time_, EventKind::kEstimatedExit, out);  // Its exit is lost.
  }
  if (event.kind == KernelEvent::kExit) return;

  static constexpr protocol::FunctionRule kNoRule;
  const protocol::FunctionRule& rule = event.rule != nullptr ? *event.rule : kNoRule;
  Frame frame{.function = event.function, .depth = event.depth};
  if (!frames_.empty()) frame.state = frames_.back().state;
  frame.is_kept =
      protocol::select_call(limits_, rule, true, frame.state) &&
      protocol::admit_call(limits_, rule, true, frame.state) == protocol::Admission::kKept;
  frame.required = protocol::required_duration(limits_, rule, frame.state);
  if (frame.is_kept) emit(event.time, event.function, EventKind::kEntry, out);
  frames_.push_back(frame);
}

void KernelNesting::leave(Nanos time, EventKind kind, std::vector<Event>& out) {
  const Frame frame = frames_.back();
  frames_.pop_back();
  if (!frame.is_kept) return;
  time = std::max(time, time_);
  if (out.back().kind == EventKind::kEntry && time - out.back().time < frame.required) {
    out.pop_back();
  } else {
    emit(time, frame.function, kind, out);
  }
}

void KernelNesting::close_all(Nanos time, std::vector<Event>& out) {
  resume(time, EventKind::kExit, out);
  while (!frames_.empty()) leave(time_, EventKind::kEstimatedExit, out);
}

IdleStretches::IdleStretches(const std::vector<Function>& functions) : roles_(functions.size()) {
  for (std::size_t index = 0; index < functions.size(); index++) {
    if (functions[index].kind == FunctionKind::kOffCpu) roles_[index] = Role::kOut;
    if (functions[index].address == kSwitchInEvent) roles_[index] = Role::kIn;
  }
}

void IdleStretches::expand(Chunk& chunk) const {
  std::vector<Event>& events = chunk.events;
  for (std::size_t index = 1; index < events.size(); index++) {
    Event &out = events[index - 1], &in = events[index];
    if (out.kind == EventKind::kMarker && in.kind == EventKind::kMarker &&
        roles_[out.value] == Role::kOut && roles_[in.value] == Role::kIn) {
      out.kind = EventKind::kEntry;
      in = {in.time, out.value, EventKind::kExit};
    }
  }
}

}  // namespace mixtrace::trace
