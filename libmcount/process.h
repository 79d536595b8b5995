// The process as a whole: its introduction to the recorder, after exec and after each fork, and the
// clock and rules that the recorder has given it.
#pragma once

#include "libmcount/state.h"

#pragma GCC visibility push(hidden)
namespace mixtrace::runtime {

// These two run once, after exec. The first introduces the process to the recorder that listens at
// `socket`, which may be null, and returns whether to record.
bool start_process(const char* socket);
void prepare_for_forks();

// Introduces a forked child to the recorder, if no thread has yet. Returns whether to record.
bool ensure_process();

// The same for a child of vfork, which shares `process` and so must leave it as it is. Returns the
// recorder's number for the child, or 0.
std::uint32_t introduce_vfork_child();

bool recorder_lives();
// Whether the recorder is alive and wants events.
bool recorder_listens();

// Whether something like qemu-user takes the system calls.
bool is_emulated();

Ticks read_system_clock();
Ticks read_guarded_cycle_counter();  // See cycle_counter.h.

inline bool counter_may_fault() {
  return mixtrace_counter_may_fault.load(std::memory_order_relaxed);
}

inline Ticks read_clock() {
  if (process.settings.use_cycle_counter == 0) return read_system_clock();
  return counter_may_fault() ? read_guarded_cycle_counter() : machine::read_cycle_counter();
}

// Only where entries are held back.
inline Ticks nanos_to_ticks(std::uint64_t nanos) {
  const unsigned __int128 ticks =
      static_cast<unsigned __int128>(nanos) * process.settings.ticks_in_2_to_32_ns >> 32;
  return ticks >> 64 != 0 ? kNever : static_cast<Ticks>(ticks);
}

// Within a factor of two.
inline Ticks rough_ticks(std::uint64_t microseconds) {
  return microseconds *
         (process.settings.use_cycle_counter != 0 ? machine::cycles_per_microsecond() : 1000);
}

// Null if the function has no such property.
template <typename T>
const T* property_of(std::uint32_t function, protocol::FunctionProperty property) {
  return process.functions != nullptr ? process.functions->find<T>(function, property) : nullptr;
}

inline const protocol::FunctionRule& rule_of(std::uint32_t function) {
  static constexpr protocol::FunctionRule kNoRule;
  const auto* rule =
      property_of<protocol::FunctionRule>(function, protocol::FunctionProperty::kRule);
  return rule != nullptr ? *rule : kNoRule;
}

std::uint64_t runtime_base();  // The address of its ELF header.
bool is_runtime_code(std::uint64_t address);

}  // namespace mixtrace::runtime
#pragma GCC visibility pop
