#include "recorder/rings/long_stretches.h"

#include <utility>
#include <vector>

#include "trace/events.h"

namespace mixtrace::recorder {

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

void find_long_stretches(std::span<const trace::Event> events, trace::Nanos last,
                         const trace::StreamWriter& stream,
                         const std::function<void(trace::FunctionId, trace::FunctionId)>& found) {
  if (events.empty() || events.back().time < last + kLongStretch) return;
  std::vector<trace::FunctionId> open;
  for (const trace::OpenCall& call : stream.open_calls()) open.push_back(call.function);
  for (const trace::Event& event : events) {
    if (event.time >= std::exchange(last, event.time) + kLongStretch) {
      for (std::size_t depth = 0; depth < open.size(); depth++)
        found(open[depth], depth + 1 < open.size() ? open[depth + 1] : trace::FunctionId{});
    }
    if (trace::is_entry(event.kind)) open.push_back(event.function());
    if (trace::is_exit(event.kind) && !open.empty()) open.pop_back();
  }
}

}  // namespace mixtrace::recorder
