#pragma once

#include "planner/loaded_module.h"
#include "recorder/program.h"

namespace mixtrace::recorder {

// The program, which must be an ELF file, and the libraries that it would start with. Those that
// cannot be found or read become hindrances.
ModuleList startup_modules(Program& program, ModuleFiles& files);

}  // namespace mixtrace::recorder
