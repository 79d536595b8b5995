// report --task --diff
#pragma once

#include "views/table/comparison.h"

namespace mixtrace::views {

// Thread ids differ from run to run, so the threads of one rank and name share a row.
void diff_by_task(const Comparison& traces, const ReportConfig& config, Output& out);

}  // namespace mixtrace::views
