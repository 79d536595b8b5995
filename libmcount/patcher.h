// The one place where the program's code is written. protocol/plan.h has the rules.
#pragma once

#include <span>

#include "libmcount/channel.h"
#include "protocol/plan.h"

#pragma GCC visibility push(hidden)
namespace mixtrace::runtime {

// What stays of a plan.
struct AppliedPlan {
  std::uint64_t begin = 0, end = 0;
  std::uint64_t unwind_resume = 0;
  std::uint64_t unwinder_entries[4] = {};
  std::uint64_t unwind_index = 0;
  std::uint32_t unwind_index_word = 0;  // Its second, which tells whether it is still there.
  std::uint64_t code_protection = 0;
  std::span<const protocol::Entrance> entrances;
  std::uint32_t first_function = 0, last_function = 0;  // Of those.
  const char* arena = nullptr;
  std::uint32_t arena_size = 0;
  std::uint32_t origin_count = 0;
  const protocol::Origin* origins = nullptr;
  // A patched byte, which tells whether this is still the same load of the module.
  const volatile std::uint8_t* witness = nullptr;
  std::uint8_t witness_value = 0;

  bool contains(std::uint64_t address) const { return address >= begin && address < end; }

  bool starts_unwinder(std::uint64_t function) const {
    bool found = function == unwind_resume;
    for (const std::uint64_t entry : unwinder_entries) found |= function == entry;
    return found;
  }
};

// Receives the rest of the plan, applies it and answers.
void apply_plan(Channel& channel, const protocol::PlanHeader& header, AppliedPlan& applied);

// The caller must hold the lock on modules. Returns whether it is done.
bool apply_rest_patch(const AppliedPlan& plan, const protocol::RestPatch& patch);

}  // namespace mixtrace::runtime
#pragma GCC visibility pop
