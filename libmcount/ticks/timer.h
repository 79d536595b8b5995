// A thread's timer, and what each of its ticks and waits stands for.
//
// perf's timer fires only in user code. So each tick stands for one period of user time, and the
// ticks that go missing stand for time in the kernel. Those are handed to the system call or the
// page fault that is found to have swallowed them.
#pragma once

#include <csignal>

#include "libmcount/state.h"

#pragma GCC visibility push(hidden)
namespace mixtrace::runtime {

// For the calling thread. `thread` may have served an ended thread, whose timer then goes.
void start_timer(Thread& thread);
void stop_timer(Thread& thread);

// Handles the signal if it is from the calling thread's timer. Returns whether it is.
bool handle_tick(const siginfo_t& info, ucontext_t& context);

// The calling thread is about to end, so no tick will stand for its time since the last one.
void account_for_last_period();

// Before an exception is thrown, as no call can be marked while it is in flight.
void look_if_due(std::uint64_t stack_pointer);

}  // namespace mixtrace::runtime
#pragma GCC visibility pop
