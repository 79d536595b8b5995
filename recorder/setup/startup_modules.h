#pragma once

#include "planner/loaded_module.h"
#include "recorder/setup/program.h"

namespace mixtrace::recorder {

// The program, which must be an ELF file, and the libraries that it would start with. Those that
// cannot be found or read become hindrances.
planner::ModuleList startup_modules(Program& program, planner::ModuleFiles& files);

}  // namespace mixtrace::recorder
