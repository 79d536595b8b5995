// Counts what has become of the functions that the options ask for.
#pragma once

#include <cstdint>
#include <string_view>

#include "planner/loaded_module.h"

namespace mixtrace::planner {

struct HookCounts {
  std::uint64_t hooked = 0;  // With those that report by themselves.
  std::uint64_t pruned = 0;
  std::uint64_t skipped = 0;
  std::uint64_t library_calls = 0;  // Hooked ones.
  std::uint64_t pruned_library_calls = 0;

  std::uint64_t chosen() const { return hooked + pruned + skipped; }
  HookCounts& operator+=(const HookCounts& other);
};

HookCounts count_hooks(const LoadedModule& module);

// Completes "the function was skipped, because ...".
std::string_view explain(SkipReason reason);

}  // namespace mixtrace::planner
