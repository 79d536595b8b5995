#pragma once

#include "planner/probe_plan.h"

namespace mixtrace::planner {

// --track=async: HDF5's event sets, and the MPI requests that the MPI probe does not see. It must
// come after kMpiPlan.
extern const ProbePlan kAsyncPlan;

}  // namespace mixtrace::planner
