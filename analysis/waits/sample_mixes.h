// Shares out the self time of a thread's kept calls, stretch by stretch, among the functions that
// samples saw inside them.
//
// Most stretches between two MPI calls are too short for their own samples to say much. A wait is
// blamed on the difference between two stretches, which would then be mostly noise. So short
// stretches pool their samples with their like: those in the same kept function, between the same
// two MPI functions, and of about the same length. A *mix* is the proportions of one such pool.
#pragma once

#include <span>

#include "analysis/waits/activity.h"

namespace mixtrace::analysis {

// A sample, or a time for which the thread was blocked.
struct Observation {
  trace::Nanos time = 0;
  trace::Nanos weight = 0;
  trace::FunctionId function{};  // 0 if the time is the host's own.
  trace::FunctionId host{};      // Of the share that it falls into.
  bool is_sample = true;
};

// Gives the activity its parts, and its shares their mixes. `calls` are those of the thread.
void mix_samples(const Scope& scope, std::span<const Observation> observations,
                 std::span<const trace::mpi::Call* const> calls, Activity& activity);

}  // namespace mixtrace::analysis
