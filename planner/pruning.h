// Under a time filter most functions need no hook, and most hooks need no clock.
//
// A function without cycles, indirect branches and system calls, which calls only functions like
// itself, runs a bounded number of instructions. If that is far below the threshold it is pruned.
// The others are hooked, so that depths come out right, in the cheapest way that loses no slow
// call:
//
//   wrapper  Bounded but for hooked callees, whose times it takes.
//   merged   A wrapper that always makes exactly one hooked call. That call bypasses its hook, and
//            the wrapper's stands for both.
//   quiet    Every pass of its loops meets a hook, or a tripwire comes before the place where time
//            could hide. A recent clock reading serves until the tripwire is passed.
//   timed    The clock is read at its exit, and at the entry of whatever it calls.
#pragma once

#include <cstdint>
#include <span>

#include "planner/loaded_module.h"

namespace mixtrace::planner {

struct PruningLimits {
  std::uint64_t min_duration_ns = 0;
  bool may_merge = false;   // Not if the runtime itself must know each open call.
  bool hooks_rest = false;  // Then each is a timed one, so that none depends on another.
};

void prune(const ModuleList& all, std::span<LoadedModule* const> fresh, PruningLimits limits);

}  // namespace mixtrace::planner
