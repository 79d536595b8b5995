#pragma once

#include "libmcount/channel.h"
#include "protocol/plan.h"

#pragma GCC visibility push(hidden)
namespace mixtrace::runtime {

// What stays of a plan.
struct AppliedPlan {
  std::uint64_t begin = 0, end = 0;
  std::uint64_t unwind_resume = 0;
  const char* arena = nullptr;
  std::uint32_t arena_size = 0;
  std::uint32_t origin_count = 0;
  const protocol::Origin* origins = nullptr;
  // A patched byte, which tells whether this is still the same load of the module.
  const volatile std::uint8_t* witness = nullptr;
  std::uint8_t witness_value = 0;

  bool contains(std::uint64_t address) const { return address >= begin && address < end; }
};

// Receives the rest of the plan, applies it and answers. No thread may be running the module's code
// yet, as a patch is not one store.
void apply_plan(Channel& channel, const protocol::PlanHeader& header, AppliedPlan& applied);

}  // namespace mixtrace::runtime
#pragma GCC visibility pop
