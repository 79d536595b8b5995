#pragma once

#include "libmcount/state.h"

#pragma GCC visibility push(hidden)
namespace mixtrace::runtime {

// Introduces a forked child to the recorder, if no thread has yet. Returns whether to record.
bool ensure_process();

// Whether the recorder is alive and wants events.
bool recorder_listens();

Ticks read_system_clock();

inline Ticks read_clock() {
  return process.settings.use_cycle_counter != 0 ? machine::read_cycle_counter()
                                                 : read_system_clock();
}

bool is_runtime_code(std::uint64_t address);

}  // namespace mixtrace::runtime
#pragma GCC visibility pop
