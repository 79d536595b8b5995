// Tells which traced calls a frame on the stack stands for, from the entrances in the plans.
#pragma once

#include <span>

#include "libmcount/patcher.h"

#pragma GCC visibility push(hidden)
namespace mixtrace::runtime {

// Those of one function, all in one module. Only a library call can have several.
struct Entrances {
  const AppliedPlan* plan = nullptr;
  std::span<const protocol::Entrance> all;
};
Entrances entrances_of(std::uint32_t function);

// The hooked function that starts here, or has a cold part that does; else 0.
std::uint32_t function_starting_at(std::uint64_t address);

// The hooked function or library call that the instruction before this address calls. 0 if it calls
// another, or is an indirect call.
// The byte before the address must be readable.
std::uint32_t function_called_before(std::uint64_t return_address);

// The calls that share one return address, as each has ended by jumping to the next.
struct TailCalls {
  static constexpr std::uint32_t kMost = 6;
  std::uint32_t functions[kMost] = {};
  std::uint32_t count = 0;
};

// The way from `entered` to the code that is running now, which starts at `running_start` and is
// the hooked function `running`. Each may be 0 if it is unknown, or not hooked.
TailCalls infer_tail_calls(std::uint32_t entered, std::uint32_t running,
                           std::uint64_t running_start);

}  // namespace mixtrace::runtime
#pragma GCC visibility pop
