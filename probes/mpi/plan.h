#pragma once

#include <string_view>

#include "planner/loaded_module.h"
#include "recorder/record.h"

namespace mixtrace::recorder {

// If the module is an MPI library, puts the runtime's stand-ins on its entry points. What cannot be
// probed goes into the module's `probe_problem`.
void choose_mpi_probes(LoadedModule& module, const Config& config);

// Binds only what the probes call. False if the module is no MPI library that they know.
bool bind_mpi_helpers(LoadedModule& module);

// Of any ABI.
bool has_mpi_library(const ModuleList& all);

bool is_mpi_name(std::string_view name);

// Whether this import of the module is a use of MPI, in C or Fortran. The calls by which MPI's own
// libraries, or a profiling layer, serve such a use are none.
bool is_mpi_call(const LoadedModule& module, std::string_view name);

}  // namespace mixtrace::recorder
