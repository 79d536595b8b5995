#include "probes/probe.h"

#include "probes/async/plan.h"
#include "probes/async/topic.h"

namespace mixtrace::probes {

Probe describe_async() {
  return {.plan = planner::kAsyncPlan, .topics = {&views::kAsyncTopic}, .track_names = {"async"}};
}

}  // namespace mixtrace::probes
