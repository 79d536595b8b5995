#include "probes/probe.h"

#include "probes/regions/plan.h"
#include "probes/regions/topic.h"

namespace mixtrace::probes {

Probe describe_regions() {
  return {.plan = planner::kRegionsPlan, .topics = {&views::kRegionsTopic}};
}

}  // namespace mixtrace::probes
