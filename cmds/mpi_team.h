// Lets the processes of `mpirun -n K mixtrace report` work as one.
#pragma once

#include <functional>

#include "cmds/options/options.h"
#include "trace/reader.h"
#include "utils/team.h"
#include "views/common/output.h"

namespace mixtrace::cmds {

// As show_trace(). Under a launcher, all its processes run `view` with a team that
// joins them through MPI, and only the first one's output and messages show.
void show_trace_as_team(
    Options options,
    const std::function<void(const trace::Reader&, const Team&, views::Output&)>& view);

}  // namespace mixtrace::cmds
