// Lets the program toggle tracing, though its functions may have the fast hooks, which never ask
// whether tracing is on.
//
// A pause sets a bit in the epoch (see threads.h). Then no latch matches it, and every hook takes
// the slow path. There a thread holds its entries back, as under a time filter. So calls that begin
// and end within the pause leave nothing, and calls that outlast it still have their entries.
#pragma once

#include "libmcount/state.h"

#pragma GCC visibility push(hidden)
namespace mixtrace::runtime {

void toggle_tracing_for_program(bool on);

// For the slow path, once it has the thread.
void follow_pause_slowly(Thread& thread);
inline void follow_pause(Thread& thread) {
  const bool is_paused = (mixtrace_fork_page.epoch.load(std::memory_order_relaxed) & kPaused) != 0;
  if (thread.is_paused != is_paused) follow_pause_slowly(thread);
}

}  // namespace mixtrace::runtime
#pragma GCC visibility pop
