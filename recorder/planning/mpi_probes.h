#pragma once

#include "recorder/planning/loaded_module.h"
#include "recorder/record.h"

namespace mixtrace::recorder {

// If the module is an MPI library, puts the runtime's stand-ins on its entry points. What cannot be
// probed goes into the module's `probe_problem`.
void choose_mpi_probes(LoadedModule& module, const Config& config);

// Binds only what the probes call. False if the module is no MPI library that they know.
bool bind_mpi_helpers(LoadedModule& module);

}  // namespace mixtrace::recorder
