// A hook normally calls the function, and so learns of its return. But dlopen, for one, looks at
// its return address to learn who has called it, and would find the hook. The hook jumps to such a
// function instead, and we patch the function's return instructions, so that its calls still get a
// measured end and a result.
#pragma once

#include <span>

#include "planner/loaded_module.h"

namespace mixtrace::planner {

// Comes after the library calls have been chosen, and before pruning. With `for_later_modules`,
// the C library is intercepted for calls that no module makes yet.
void choose_return_intercepts(const ModuleList& all, std::span<LoadedModule* const> fresh,
                              bool for_later_modules);

}  // namespace mixtrace::planner
