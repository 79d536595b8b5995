// report --messages and report --waits.
//
// Both need the two ends of every message, so `reader` should hold all ranks. `ranks` then chooses
// the rows; it is empty for all.
#pragma once

#include "trace/rank.h"
#include "trace/reader.h"
#include "views/text/commands.h"

namespace mixtrace::views {

void report_messages(const trace::Reader& reader, const ReportConfig& config,
                     const trace::RankSet& ranks, Output& out);
void report_waits(const trace::Reader& reader, const ReportConfig& config,
                  const trace::RankSet& ranks, Output& out);

}  // namespace mixtrace::views
