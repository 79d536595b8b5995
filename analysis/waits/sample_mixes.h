// Tells which short functions a thread ran between two MPI calls, for the causes of waits.
//
// The time between two MPI calls is a *stretch*. Under -t only samples show the short calls in a
// stretch, and most stretches are too short to have more than one or two. A wait is blamed on the
// difference between two ranks' stretches, and with so few samples that would be mostly noise.
//
// So similar stretches pool their samples: those in the same kept function, between the same two
// MPI functions, and of about the same length. A *mix* is the share of each function in one pool.
// The self time of a stretch is then divided among the functions by its pool's mix.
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
