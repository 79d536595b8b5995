#pragma once

#include "planner/probe_plan.h"

namespace mixtrace::planner {

// --track=io: stands in for functions of the C library, MPI, HDF5 and HDF5's plugins. It must come
// after kMpiPlan, whose stand-ins serve both.
extern const ProbePlan kIoPlan;

}  // namespace mixtrace::planner
