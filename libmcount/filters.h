// Runs the filter machine for the slow paths, and obeys the triggers that act on the whole process.
#pragma once

#include "libmcount/process.h"

#pragma GCC visibility push(hidden)
namespace mixtrace::runtime {

inline bool is_tracing() {
  if (process.control->finished.load(std::memory_order_relaxed) != 0) return false;
  const std::uint32_t order = process.control->tracing_order.load(std::memory_order_relaxed);
  const std::uint32_t own = process.tracing.load(std::memory_order_relaxed);
  return ((own >> 1 == order >> 1 ? own : order) & 1) != 0;
}

// It holds until the next order from the recorder.
inline void toggle_tracing(bool on) {
  const std::uint32_t order = process.control->tracing_order.load(std::memory_order_relaxed);
  process.tracing.store((order & ~1U) | (on ? 1 : 0), std::memory_order_relaxed);
}

// For a new call. Without `registers`, a condition on its arguments counts as true.
protocol::Admission judge_call(std::uint32_t function, const Frame& caller,
                               const machine::EntryRegisters* registers,
                               protocol::FilterState& state);
// For a suspended call that goes on. Its toggles do not act again.
protocol::Admission judge_resumed_call(std::uint32_t function, const Frame& caller,
                                       protocol::FilterState& state);

// Once the entry that judge_call() was asked about has been logged, or dropped.
void finish_if_triggered(Thread& thread);

// How long the thread's innermost call must have lasted.
Ticks required_ticks(const Thread& thread);

// Whether an event that happens now is to be recorded.
bool admits_event(const Thread& thread);

// --signal. `sigaction_body` is the C library's own function.
void install_signal_triggers(std::uint64_t sigaction_body);

}  // namespace mixtrace::runtime
#pragma GCC visibility pop
