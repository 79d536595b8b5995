#pragma once

#include <span>

#include "planner/options.h"

namespace mixtrace::planner {

// For Options::probes.
std::span<const ProbePlan* const> all_plans();

}  // namespace mixtrace::planner
