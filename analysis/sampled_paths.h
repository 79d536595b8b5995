// The call paths of a scope that has samples.
//
// Apart from the plain walk, so that a trace without samples pays nothing for them. Even sharing a
// file would cost: with two walkers in it, GCC stops inlining the filters.
#pragma once

#include <vector>

#include "analysis/call_paths.h"
#include "utils/team.h"

namespace mixtrace::analysis {

// Those of this member of the team. All members must call it.
std::vector<CallPath> collect_sampled_paths(const Scope& scope, FunctionNames& names,
                                            const PathOptions& options, unsigned workers,
                                            const Team& team);

}  // namespace mixtrace::analysis
