// Puts all ranks of a job on one clock, that of the lowest rank.
//
// Ranks that share a clock, as those on one host do, form a *domain*. The offset between two
// domains comes from their messages; see clock_fit.h. Each domain is tied to the others through the
// partner for which that estimate has the smallest error. Errors add up along such a chain, so a
// message between two other domains may still seem to arrive before it was sent. The offsets are
// then moved a little at a time, until no message does.
#pragma once

#include <vector>

#include "trace/rank.h"

namespace mixtrace::trace::mpi {

// For JobOptions::align_clocks. Reads nothing if all ranks share a clock. A domain without traffic
// in both directions is unsynchronised, and placed by its time of day.
void align_clocks(std::vector<Rank>& ranks);

}  // namespace mixtrace::trace::mpi
