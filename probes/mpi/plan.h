#pragma once

#include "planner/probe_plan.h"

namespace mixtrace::planner {

// Puts stand-ins on the entry points of an MPI library, and has every module's calls of MPI traced.
extern const ProbePlan kMpiPlan;

// Binds only what the stand-ins call. False if the module is no MPI library that they know.
bool bind_mpi_helpers(LoadedModule& module);

}  // namespace mixtrace::planner
