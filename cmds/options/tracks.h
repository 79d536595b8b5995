// --track, whose values come from the probes' descriptors.
#pragma once

#include <span>
#include <string_view>

#include "cmds/options/options.h"

namespace mixtrace::cmds {

std::string_view track_help();

// `list` has names between commas. Throws BadValue.
void add_tracks(Options& options, std::string_view list);

// Those of all probes, tracked or not: each plan looks at the options itself.
std::span<const planner::ProbePlan* const> all_plans();

}  // namespace mixtrace::cmds
