// What to do about a system call that the tick's signal has interrupted. Each takes the context of
// that signal's handler.
#pragma once

#include <csignal>

#pragma GCC visibility push(hidden)
namespace mixtrace::runtime {

// Some waits have a mask of their own, which goes to the kernel as the program gave it.
bool is_under_mask_of_wait(const ucontext_t& context);

// For a signal that would not have been delivered untraced, so that no system call may fail of it.
// Before Linux 5.10, and under emulation, a POSIX timer can fire inside one too.
void undo_interruption(ucontext_t& context);

}  // namespace mixtrace::runtime
#pragma GCC visibility pop
