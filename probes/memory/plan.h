#pragma once

#include "planner/probe_plan.h"

namespace mixtrace::planner {

// --track=mem: stands in for every allocating and freeing function that a module defines.
extern const ProbePlan kMemoryPlan;

}  // namespace mixtrace::planner
