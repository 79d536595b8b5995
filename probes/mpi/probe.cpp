#include "probes/probe.h"

#include "probes/mpi/plan.h"
#include "probes/mpi/topic.h"

namespace mixtrace::probes {

Probe describe_mpi() {
  return {.plan = planner::kMpiPlan, .topics = {&views::kMessagesTopic, &views::kWaitsTopic}};
}

}  // namespace mixtrace::probes
