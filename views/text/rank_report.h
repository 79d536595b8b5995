// report --ranks: each function's time, compared across the ranks of an MPI job.
#pragma once

#include "views/table/comparison.h"
#include "views/text/commands.h"

namespace mixtrace::views {

void validate_rank_report(const ReportConfig& config);
void report_by_rank(const trace::Reader& reader, const ReportConfig& config, Output& out);

void diff_by_rank(const Comparison& traces, const ReportConfig& config, Output& out);

}  // namespace mixtrace::views
