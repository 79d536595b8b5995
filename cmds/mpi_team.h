// Lets the processes of `mpirun -n K mixtrace report` work as one.
#pragma once

#include <functional>

#include "cmds/options/options.h"
#include "trace/reader.h"
#include "views/common/output.h"

namespace mixtrace::cmds {

// As show_trace(). Under a launcher, all its processes run `view` with a Team::current() that
// joins them through MPI, and only the first one's output and messages show.
void show_trace_as_team(Options options,
                        const std::function<void(const trace::Reader&, views::Output&)>& view);

}  // namespace mixtrace::cmds
