#include "recorder/sampling/hidden_call_watch.h"

#include <algorithm>
#include <utility>

namespace mixtrace::recorder {

void HiddenCallWatch::note(std::span<const ShownFrame> frames, trace::Nanos time,
                           std::vector<Run>& runs) {
  const std::vector<Run> earlier = std::exchange(runs, {});
  for (const ShownFrame& shown : frames) {
    if (shown.is_traced) continue;
    const trace::FunctionId function = shown.function->id;
    const auto [watched, is_new] = is_watched_.try_emplace(function);
    if (is_new) watched->second = services_.hiding_places.may_hide_calls(function);
    if (!watched->second) continue;
    const auto run = std::ranges::find(earlier, function, &Run::function);
    if (run == earlier.end()) {
      runs.push_back({function, time});
    } else if (time - run->since < services_.registry.filter_settings().min_duration) {
      runs.push_back(*run);
    } else {
      services_.hiding_places.note_slow_call(function);
      watched->second = false;
    }
  }
}

void HiddenCallWatch::note_slow(std::span<const ShownFrame> frames) {
  for (const ShownFrame& shown : frames) {
    if (!shown.is_traced) services_.hiding_places.note_slow_call(shown.function->id);
  }
}

}  // namespace mixtrace::recorder
