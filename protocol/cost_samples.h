// What one thread's hooks have cost, from a sample of its calls. The runtime counts, and the
// recorder puts prices on the counts when the thread has ended.
#pragma once

#include <cstddef>
#include <cstdint>

namespace mixtrace::protocol {

inline constexpr std::uint32_t kCallsPerSample = 1024;  // On average.

struct FunctionSamples {
  std::uint64_t function = 0;
  std::uint64_t fast = 0;        // Calls that took a fast hook.
  std::uint64_t readings = 0;    // Of the clock, by those.
  std::uint64_t slow = 0;        // The other calls.
  std::uint64_t slow_ticks = 0;  // What it took to open those.

  std::uint64_t calls() const { return fast + slow; }

  void add(const FunctionSamples& other) {
    fast += other.fast;
    readings += other.readings;
    slow += other.slow;
    slow_ticks += other.slow_ticks;
  }
};

// Of fixed size: a function that is seldom sampled gives way, and then counts among the others.
struct CostSamples {
  static constexpr std::size_t kSlots = 96, kChoices = 8;

  FunctionSamples slots[kSlots];
  FunctionSamples others;

  FunctionSamples& of(std::uint32_t function) {
    const std::size_t first = (function * 0x9e3779b1U) >> 16;
    FunctionSamples* rarest = &slots[first % kSlots];
    for (std::size_t choice = 0; choice < kChoices; choice++) {
      FunctionSamples& slot = slots[(first + choice) % kSlots];
      if (slot.function == function) return slot;
      if (slot.calls() < rarest->calls()) rarest = &slot;
    }
    others.add(*rarest);
    return *rarest = {.function = function};
  }
};

}  // namespace mixtrace::protocol
