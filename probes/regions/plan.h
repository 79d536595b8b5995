#pragma once

#include "planner/probe_plan.h"

namespace mixtrace::planner {

extern const ProbePlan kRegionsPlan;

}  // namespace mixtrace::planner
