#pragma once

#include "planner/loaded_module.h"
#include "recorder/record.h"

namespace mixtrace::recorder {

// The probes of --track=io, if the module is the C library, MPI, HDF5 or a plugin of that. Comes
// after choose_mpi_probes, whose stand-ins serve both.
void choose_io_probes(LoadedModule& module, const ModuleList& all, const Config& config);

}  // namespace mixtrace::recorder
