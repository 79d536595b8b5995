#pragma once

#include "planner/loaded_module.h"

namespace mixtrace::recorder {

// For --track=mem: stands in for every allocating and freeing function that the module defines.
void choose_memory_probes(LoadedModule& module, const ModuleList& all);

}  // namespace mixtrace::recorder
