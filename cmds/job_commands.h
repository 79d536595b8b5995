// The commands that exist for MPI jobs alone.
#pragma once

#include <string>
#include <vector>

#include "cmds/options/options.h"

namespace mixtrace::cmds {

int run_merge(const Options& options);

// What the runtime starts in place of a rank, with this argv: see protocol/launchers.h.
int run_rank_recorder(const std::vector<std::string>& arguments);

}  // namespace mixtrace::cmds
