// A *look* at the thread's stack logs a sample, and marks the calls of resting functions that it
// finds there. Ticks and the ends of waits cause looks, so often that every call which reaches the
// threshold meets one.
//
//     last look        f begins      look: f is marked       f returns to its mark
//   ------|----------------|----------------|------------------------|------->
//         |<-- its start lies in here ----->|
//
// The start is logged as the middle of that window, and the call is kept if it may have been slow.
#pragma once

#include "libmcount/resting.h"
#include "libmcount/stack_walk.h"
#include "protocol/samples.h"

#pragma GCC visibility push(hidden)
namespace mixtrace::runtime {

struct Moment {
  Ticks time = 0;
  std::uint64_t cpu_nanos = 0;  // Of the calling thread.

  static Moment now();
};

// For a thread that starts, or goes on in a forked child.
void start_looking(Thread& thread, Moment now);

struct SampleTimes {
  protocol::SampleHead weight;
  Ticks date = 0;  // It counts for the kept call that is open then.
};

// The caller must have the thread, and must have blocked signals.
// Returns false, having changed nothing, if the thread turns out to be inside a hook.
bool look(Thread& thread, const WalkStart& start, Moment now, SampleTimes sample);

// Gives each open call of a resting function its frame. The runtime needs that before it logs a
// call. `returning` is as in WalkStart.
void find_resting_calls(Thread& thread, Frame* returning = nullptr);

// The same for a probe that takes a call path from the frames. Probes run often and seldom lack a
// frame, so this first checks for that without a system call.
void complete_call_path(Thread& thread);

// Logs a sample that stands for next to no time, for the sake of its stack.
void sample_callers(Thread& thread);

// For a tick that could not look: the thread's next hook or wait does it.
inline void put_off_look(Thread& thread) {
  if (!hooks_rest()) return;
  thread.is_look_due = true;
  thread.until_sample = 0;
  thread.next_look = 0;
}

}  // namespace mixtrace::runtime
#pragma GCC visibility pop
