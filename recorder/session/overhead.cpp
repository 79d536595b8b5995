#include "recorder/session/overhead.h"

#include <algorithm>
#include <limits>
#include <vector>

#include "arch/code_facts.h"
#include "filter/pattern.h"
#include "utils/text.h"

namespace mixtrace::recorder {
namespace {

using protocol::FunctionSamples;
using protocol::kCallsPerSample;
using trace::Nanos;

constexpr std::size_t kMostNamed = 64;

// On a CPU of 3 GHz, without clock readings. `make bench` sets the estimate beside the true cost.
constexpr double kNanosInFastHook = 5;
constexpr double kNanosAroundSlowPath = 18;
constexpr double kNanosInInterpreter = 90;

// The least of a few tries, which is one that was not interrupted.
double nanos_each(int count, const auto& step) {
  Nanos least = std::numeric_limits<Nanos>::max();
  for (int attempt = 0; attempt < 4; attempt++) {
    const Nanos began = read_clock(CLOCK_MONOTONIC);
    for (int i = 0; i < count; i++) step();
    least = std::min(least, read_clock(CLOCK_MONOTONIC) - began);
  }
  return static_cast<double>(least) / count;
}

class Prices {
 public:
  explicit Prices(const Clock& clock)
      : reading_(clock.uses_cycle_counter() ? nanos_each(128, planner::read_cycle_counter)
                                            : nanos_each(128, [&] { return clock.now(); })),
        tick_(1e9 / static_cast<double>(clock.duration_in_ticks(1'000'000'000))) {}

  // Of all the calls that the samples stand for.
  Nanos of(const FunctionSamples& samples, bool is_python) const {
    const auto real = [](std::uint64_t count) { return static_cast<double>(count); };
    const double fast = real(samples.fast) * kNanosInFastHook + real(samples.readings) * reading_;
    // The time of an entry holds one reading of the sample's own. An exit costs as much as it.
    const double entries =
        std::max(real(samples.slow_ticks) * tick_ - real(samples.slow) * reading_, 0.0);
    const double slow = 2 * entries + real(samples.slow) * kNanosAroundSlowPath;
    const double all = fast + slow + (is_python ? real(samples.calls()) * kNanosInInterpreter : 0);
    return static_cast<Nanos>(std::min(all * kCallsPerSample, 1e18));
  }

 private:
  const double reading_, tick_;
};

CodePlace place_of(Registry& registry, std::uint32_t function) {
  return describe_function(registry, trace::FunctionId{function}, /*with_source=*/false);
}

// Empty for a name that no pattern can hold.
std::string unpatch_item(const Config& config, const CodePlace& place) {
  const std::string& name = place.function;
  if (name.find_first_of(";@") != std::string::npos || printable(name) != name) return {};
  const std::string pattern = filter::pattern_for(name, config.filters.language);
  if (place.is_library_call) return pattern + "@plt,*";
  return place.is_python || place.is_in_executable ? pattern
                                                   : pattern + "@" + printable(place.module);
}

// The calls that a merged hook stands for would get hooks of their own, so they go with it.
std::string unpatch_value(const Config& config, Registry& registry, std::uint32_t function) {
  std::string value;
  for (; function != 0; function = registry.catalog().merged_callee(function)) {
    const std::string item = unpatch_item(config, place_of(registry, function));
    if (!item.empty()) value += (value.empty() ? "" : ";") + item;
  }
  return value;
}

}  // namespace

trace::Overhead estimate_overhead(const Config& config, const RingTotals& rings, const Clock& clock,
                                  const protocol::ControlPage& control, Registry& registry) {
  trace::Overhead overhead{.in_requests = control.nanos_in_requests,
                           .at_full_rings = control.nanos_at_full_rings,
                           .rested_hooks = control.rested_hooks,
                           .ticks = rings.ticks};
  const Prices prices(clock);
  std::vector<std::pair<Nanos, std::uint32_t>> by_time;
  for (auto [function, samples] : rings.costs) {
    // The runtime cannot tell a wrapper, whose debt is paid by the next call that takes a time.
    if (registry.catalog().is_wrapper(function)) samples.readings = 0;
    const Nanos time = prices.of(samples, place_of(registry, function).is_python);
    overhead.hooked_calls += samples.calls() * kCallsPerSample;
    overhead.in_hooks += time;
    if (function != 0 && time > 0) by_time.emplace_back(time, function);
  }
  std::sort(by_time.rbegin(), by_time.rend());
  by_time.resize(std::min(by_time.size(), kMostNamed));
  for (const auto& [time, function] : by_time) {
    overhead.costliest.push_back({.name = printable(place_of(registry, function).function),
                                  .unpatch = unpatch_value(config, registry, function),
                                  .calls = rings.costs.at(function).calls() * kCallsPerSample,
                                  .time = time});
  }
  overhead.recorder_time = read_clock(CLOCK_PROCESS_CPUTIME_ID);
  return overhead;
}

}  // namespace mixtrace::recorder
