// Pairs the beginnings and ends of regions. Each is tallied, and logged if it is long enough.
#pragma once

#include "libmcount/probe_kit/tracker.h"
#include "libmcount/process.h"
#include "probes/regions/wire.h"

#pragma GCC visibility push(hidden)
namespace mixtrace::runtime {

// `kind` is kRegion or kStep. Returns the name.
TextId begin_region(const Tracker& tracker, protocol::regions::Kind kind,
                    protocol::regions::Site site, std::uint64_t step);
// Ends the thread's latest of that name, or else the earliest of another thread.
void end_region(const Tracker& tracker, protocol::regions::Site site, Ticks now);
void log_mark(const Tracker& tracker, protocol::regions::Site site);

// What counters need too.

// The time filter in force.
Ticks shortest_logged_interval();
// Before a time goes into a tally.
void date_tallies(const Tracker& tracker);
void log_occurrence(const Tracker& tracker, protocol::regions::Kind kind, Ticks time, PathId path,
                    const protocol::regions::Occurrence& occurrence);

}  // namespace mixtrace::runtime
#pragma GCC visibility pop
