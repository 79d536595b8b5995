#include "recorder/long_stretches.h"

#include <optional>

#include "trace/events.h"

namespace mixtrace::recorder {
namespace {

std::optional<trace::FunctionId> innermost_after(std::span<const trace::Event> events,
                                                 std::span<const trace::OpenCall> open_before) {
  std::size_t closed = 0;
  for (auto event = events.rbegin(); event != events.rend(); ++event) {
    if (trace::is_exit(event->kind)) closed++;
    if (trace::is_entry(event->kind) && closed-- == 0) return event->function();
  }
  if (closed >= open_before.size()) return std::nullopt;
  return open_before[open_before.size() - 1 - closed].function;
}

}  // namespace

void find_long_stretches(std::span<const trace::Event> events, trace::Nanos last,
                         const trace::StreamWriter& stream,
                         const std::function<void(trace::FunctionId)>& found) {
  if (events.empty() || events.back().time < last + kLongStretch) return;
  for (std::size_t index = 0; index < events.size(); last = events[index++].time) {
    if (events[index].time < last + kLongStretch) continue;
    if (const auto function = innermost_after(events.first(index), stream.open_calls()))
      found(*function);
  }
}

}  // namespace mixtrace::recorder
