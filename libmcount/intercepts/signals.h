// Catches the signals of a crash, out of the program's sight.
//
// Our handler stands in front of whatever the program has asked for, and sigaction and sigaltstack
// answer as if it were not there. That matters: libraries such as Open MPI install their own
// handler only where they find the default.
#pragma once

#include "libmcount/state.h"

#pragma GCC visibility push(hidden)
namespace mixtrace::runtime {

// Once the stand-in for sigaction is in place. `sigaction_body` is the unhooked function.
void watch_crash_signals(std::uint64_t sigaction_body);

// So that a stack overflow in the calling thread can be reported.
void provide_signal_stack(Thread& thread);

}  // namespace mixtrace::runtime
#pragma GCC visibility pop
