// report --NAME, for any topic.
#pragma once

#include "trace/reader.h"
#include "views/table/comparison.h"
#include "views/table/topic.h"
#include "views/text/commands.h"

namespace mixtrace::views {

// With `table` or `by_rank`, or for a program to read, it prints one table in full; otherwise the
// first rows of each. `fields` and `sort_keys` name columns by their keys.
void report_topic(const Topic& topic, const trace::Reader& reader, const ReportConfig& config,
                  Output& out);

void diff_topic(const Topic& topic, const Comparison& traces, const ReportConfig& config,
                Output& out);

}  // namespace mixtrace::views
