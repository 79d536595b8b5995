// With PR_SET_TSC a program forbids a thread, and those that it starts, to read the cycle counter.
// From then on all threads take the slow paths, which ask for it back around each reading.
#pragma once

#include <ucontext.h>

#include <csignal>

#pragma GCC visibility push(hidden)
namespace mixtrace::runtime {

// Before the calling thread loses the counter.
void expect_forbidden_counter();

// A raw system call passes no stand-in, and shows only by a fault. Returns true if that was of a
// reading of ours, which has now been made.
bool recover_from_counter_fault(const siginfo_t& info, ucontext_t& context);

}  // namespace mixtrace::runtime
#pragma GCC visibility pop
