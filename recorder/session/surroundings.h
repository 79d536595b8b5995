#pragma once

#include "planner/options.h"
#include "recorder/kernel/kernel_choice.h"
#include "recorder/sampling/timers.h"
#include "recorder/setup/program.h"
#include "recorder/system/clock.h"

namespace mixtrace::recorder {

// What the planner asks about this machine and this program. It refers to `config`.
inline planner::Surroundings surroundings_of(const Config& config, const Clock& clock) {
  return {.uses_cycle_counter = clock.uses_cycle_counter(),
          .is_python_script = [&config] { return is_python_script(config); },
          .check_perf_timer = check_perf_timer,
          .records_switches = [&config] { return choose_kernel_events(config).switches; }};
}

}  // namespace mixtrace::recorder
