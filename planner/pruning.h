// With -t 1ms, a call that takes 20 ns is recorded only to be thrown away, and its hook costs more
// than the call. Pruning finds the functions that cannot be slow, and leaves them unhooked.
//
// A function without loops, indirect branches and system calls, which calls only functions like
// itself, runs a *bounded* number of instructions. If those stay below the threshold even when each
// one misses the cache, the function is pruned. The others keep a hook, so that depths come out
// right, but get the cheapest kind that loses no slow call. Reading the clock is the dear part:
//
//   wrapper  Bounded but for its hooked callees, so it takes its times from theirs.
//   merged   A wrapper that always makes exactly one hooked call. That call bypasses the callee's
//            hook, and the wrapper's hook stands for both.
//   quiet    Every pass of its loops meets a hook, so a recent clock reading will do. A loop that
//            few calls reach may get a *tripwire* instead: a patch on the way to the loop, which
//            makes that one call timed.
//   timed    Time can pass in it unseen. The clock is read at its exit, and at its callees'
//   entries.
//
// For example:
//
//   int  cell(int i)  { return grid[i]; }                   pruned
//   void relax(int n) { while (n--) sum += cell(n); }       timed: its loop meets no hook
//   void sweep(int n) { relax(n); relax(n); }               wrapper
//   void step(int n)  { steps++; relax(n); }                merged with relax
//   void solve(int n) { while (n--) relax(n); }             quiet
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
