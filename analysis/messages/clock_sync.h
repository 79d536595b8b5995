// Puts the ranks of a job on one clock: that of its lowest rank.
//
// Ranks that share a clock form a domain. Each domain is fitted to the neighbour that gives it the
// smallest error. Messages between other pairs of domains then nudge the fits, until none arrives
// before it was sent.
#pragma once

#include <vector>

#include "trace/rank.h"

namespace mixtrace::trace::mpi {

// For JobOptions::align_clocks. Reads nothing if all ranks share a clock. A domain without traffic
// in both directions is unsynchronised, and placed by its time of day.
void align_clocks(std::vector<Rank>& ranks);

}  // namespace mixtrace::trace::mpi
