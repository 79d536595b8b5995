// Records the calls that a child of vfork makes before it ends or starts another program.
//
// The child runs in its parent's memory, with the thread-local storage of the thread that waits for
// it. That thread's latch is diverted meanwhile, so every event takes a slow path. There the child
// gets a Thread of its own, with copies of the open calls, and the recorder takes it for a forked
// child. It has no ticks and marks nothing, as its stack is the parent's.
#pragma once

#include "libmcount/state.h"

#pragma GCC visibility push(hidden)
namespace mixtrace::runtime {

// In a borrower of `lender`. Null if it is no child of vfork, or cannot be recorded.
Thread* state_of_vfork_child(Thread& lender);

// In the lender, once the child has gone.
void forget_vfork_child(Thread& lender);

}  // namespace mixtrace::runtime
#pragma GCC visibility pop
