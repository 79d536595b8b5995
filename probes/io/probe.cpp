#include "probes/probe.h"

#include "probes/io/plan.h"
#include "probes/io/topic.h"

namespace mixtrace::probes {

Probe describe_io() {
  return {.plan = planner::kIoPlan, .topics = {&views::kIoTopic}, .track_names = {"io"}};
}

}  // namespace mixtrace::probes
