// Which definition an import reaches.
#pragma once

#include "planner/loaded_module.h"

namespace mixtrace::planner {

// Fills in the definer and the function of one of the module's imports, once.
const Import& resolve_import(LoadedModule& module, std::size_t slot, const ModuleList& all);

// Null unless the import reaches a function in analysed code.
const Choice* bound_function(LoadedModule& module, std::size_t slot, const ModuleList& all);

}  // namespace mixtrace::planner
