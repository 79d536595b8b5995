#include "probes/probe.h"

#include "probes/memory/plan.h"
#include "probes/memory/topic.h"

namespace mixtrace::probes {

Probe describe_memory() {
  return {.plan = planner::kMemoryPlan,
          .topics = {&views::kMemoryTopic},
          .track_names = {"mem", "memory"}};
}

}  // namespace mixtrace::probes
