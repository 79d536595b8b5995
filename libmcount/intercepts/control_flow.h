// Probes on the functions that jump, make tasks or load modules.
#pragma once

#include "libmcount/state.h"

#pragma GCC visibility push(hidden)
namespace mixtrace::runtime {

void run_intercept(protocol::Intercept intercept, machine::EntryRegisters& registers);

}  // namespace mixtrace::runtime
#pragma GCC visibility pop
