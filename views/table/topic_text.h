// report --NAME, for any topic.
#pragma once

#include "trace/reader.h"
#include "views/table/comparison.h"
#include "views/table/report_config.h"
#include "views/table/topic.h"

namespace mixtrace::views {

// Throws what the report would throw for its options alone, so that `live` can refuse them before
// it runs the program.
void validate(const Topic& topic, const ReportConfig& config);

// With `table`, -f or -s, or for a program to read, these print one table in full; otherwise the
// first rows of each. All members of the config's team must call them.
void report_topic(const Topic& topic, const trace::Reader& reader, const ReportConfig& config,
                  Output& out);
void diff_topic(const Topic& topic, const DiffSide& base_side, const DiffSide& other_side,
                ReportConfig config, Output& out);

}  // namespace mixtrace::views
