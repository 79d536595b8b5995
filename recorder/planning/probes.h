#pragma once

#include "recorder/planning/loaded_module.h"

namespace mixtrace::recorder {

// Finds the functions of a module that the runtime must see whatever the user has selected: those
// that jump, make tasks, load modules, set signal actions or walk the stack.
void choose_probes(LoadedModule& module);

}  // namespace mixtrace::recorder
