#include "probes/all_plans.h"

#include "probes/async/plan.h"
#include "probes/io/plan.h"
#include "probes/memory/plan.h"
#include "probes/mpi/plan.h"
#include "probes/regions/plan.h"

namespace mixtrace::planner {

std::span<const ProbePlan* const> all_plans() {
  // The I/O and async probes build on what the MPI probe has chosen.
  static constexpr const ProbePlan* kPlans[] = {&kRegionsPlan, &kMpiPlan, &kIoPlan, &kAsyncPlan,
                                                &kMemoryPlan};
  return kPlans;
}

}  // namespace mixtrace::planner
