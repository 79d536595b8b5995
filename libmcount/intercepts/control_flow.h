// What the runtime must see of the functions that jump, make tasks or load modules, whether or not
// they are traced. Their hooks come here at the function's entry, or at a patched return.
#pragma once

#include "libmcount/state.h"

#pragma GCC visibility push(hidden)
namespace mixtrace::runtime {

void run_intercept(protocol::Intercept intercept, machine::EntryRegisters& registers);

}  // namespace mixtrace::runtime
#pragma GCC visibility pop
