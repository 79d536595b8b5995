#include "planner/tick_choice.h"

#include <fmt/core.h>

#include <ctime>

#include "utils/error.h"
#include "utils/files.h"

namespace mixtrace::planner {
namespace {

using trace::Nanos;

constexpr Nanos kSecond = 1'000'000'000;

// A tick costs 3 to 20 µs. At a shorter period, hooks that save their clock readings are cheaper.
constexpr Nanos kShortestPeriod = 100'000;

// The coarse clock advances at each of them.
Nanos kernel_tick() {
  timespec resolution{};
  ::clock_getres(CLOCK_MONOTONIC_COARSE, &resolution);
  return resolution.tv_nsec;
}

// The kernel throttles a timer that is any faster.
Nanos shortest_perf_period() {
  const std::string text = read_file("/proc/sys/kernel/perf_event_max_sample_rate").value_or("");
  const long rate = std::strtol(text.c_str(), nullptr, 10);
  return std::max(kShortestPeriod, rate > 0 ? 2 * kSecond / rate : 0);
}

}  // namespace

TickChoice choose_ticks(Nanos threshold, bool may_rest,
                        const std::function<void()>& check_perf_timer) {
  TickChoice choice{.settings = {.takes_samples = true, .kernel_tick = kernel_tick()},
                    .longest_resting_period = threshold / 2};
  protocol::TickSettings& settings = choice.settings;
  try {
    check_perf_timer();
    settings.uses_perf = true;
  } catch (const Error& error) {
    choice.why_no_perf = error.what();
  }
  settings.may_rest_without_perf =
      may_rest && settings.kernel_tick <= choice.longest_resting_period;
  settings.may_rest = settings.uses_perf
                          ? may_rest && shortest_perf_period() <= choice.longest_resting_period
                          : settings.may_rest_without_perf;
  return choice;
}

std::string describe_ticks(const TickChoice& choice) {
  const protocol::TickSettings& settings = choice.settings;
  if (!settings.takes_samples) return {};
  const char* const hooks = settings.may_rest ? "hooks on hot, short functions will rest"
                                              : "no hook can rest with these options";
  if (settings.uses_perf) return fmt::format("Samples: by perf's task clock; {}.\n", hooks);
  return fmt::format(
      "Samples: at the kernel's tick, every {:.3g} ms; {}.\n  For a faster timer: {}\n",
      static_cast<double>(settings.kernel_tick) / 1e6,
      settings.may_rest ? hooks : "no hook can rest, as that needs two ticks within -t",
      choice.why_no_perf);
}

}  // namespace mixtrace::planner
