// Tells the recorder what threads are called. It could read that in /proc, but would miss when a
// name changed, and a thread that is gone by then.
#pragma once

#include "libmcount/state.h"

#pragma GCC visibility push(hidden)
namespace mixtrace::runtime {

// Right after the calling thread's start has been logged.
void log_first_name(Thread& thread);

}  // namespace mixtrace::runtime
#pragma GCC visibility pop
