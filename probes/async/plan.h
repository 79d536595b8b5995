#pragma once

#include "planner/loaded_module.h"

namespace mixtrace::recorder {

// For --track=async: HDF5's event sets, and the MPI requests that the message probes do not see.
// Call it after choose_mpi_probes().
void choose_async_probes(LoadedModule& module);

}  // namespace mixtrace::recorder
