// Decides whether a recording takes samples, with which timer, and whether its hooks may rest.
#pragma once

#include <functional>
#include <string>

#include "protocol/messages.h"
#include "trace/model.h"

namespace mixtrace::planner {

struct TickChoice {
  protocol::TickSettings settings;
  trace::Nanos longest_resting_period = 0;
  std::string why_no_perf;  // With the remedy.

  trace::SampleTimer timer() const {
    if (!settings.takes_samples) return trace::SampleTimer::kNone;
    return settings.uses_perf ? trace::SampleTimer::kPerf : trace::SampleTimer::kKernelTick;
  }
};

// `threshold` is the least duration that a time filter asks of a call. `may_rest` says whether the
// other options can do without some calls. `check_perf_timer` is as in Surroundings.
TickChoice choose_ticks(trace::Nanos threshold, bool may_rest,
                        const std::function<void()>& check_perf_timer);

// For `doctor`.
std::string describe_ticks(const TickChoice& choice);

}  // namespace mixtrace::planner
