// Functions that must see their real return address get intercepts where they return, so that their
// calls have a measured end and a result all the same.
#pragma once

#include <span>

#include "planner/loaded_module.h"

namespace mixtrace::planner {

// Comes after the library calls have been chosen, and before pruning. With `for_later_modules`,
// the C library is intercepted for calls that no module makes yet.
void choose_return_intercepts(const ModuleList& all, std::span<LoadedModule* const> fresh,
                              bool for_later_modules);

}  // namespace mixtrace::planner
