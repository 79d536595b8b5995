// report --messages and report --waits.
//
// Both need the two ends of every message, so `reader` should hold all ranks. `ranks` then chooses
// the rows; it is empty for all.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/waits/selected_calls.h"
#include "analysis/waits/waits.h"
#include "trace/rank.h"
#include "trace/reader.h"
#include "utils/error.h"
#include "views/table/comparison.h"
#include "views/text/commands.h"

namespace mixtrace::views {

void report_messages(const trace::Reader& reader, const ReportConfig& config,
                     const trace::RankSet& ranks, Output& out);
void report_waits(const trace::Reader& reader, const ReportConfig& config,
                  const trace::RankSet& ranks, Output& out);

void diff_messages(const Comparison& traces, const ReportConfig& config,
                   const trace::RankSet& ranks, Output& out);
void diff_waits(const Comparison& traces, const ReportConfig& config, const trace::RankSet& ranks,
                Output& out);

// The HTML page shows these too.

// What the log lacks, a sentence each. It must have a rank.
std::vector<std::string> message_gaps(const analysis::MessageLog& messages);
// Empty if all clocks compare.
std::string clock_gap(const analysis::MessageLog& messages);
// Empty unless -F or -N must do without the calls that the recording's -t has dropped.
std::string selection_gap(const analysis::Scope& scope);
// Nothing unless that is known to make the result wrong.
std::optional<Error> refuse_selection(const analysis::Scope& scope,
                                      const analysis::SelectedCalls& selected,
                                      analysis::SelectedCalls::Subject subject);
std::string wait_kind_name(analysis::WaitKind kind);
// Longest first.
std::vector<analysis::WaitReport::PathRow> sum_by_cause(const analysis::WaitReport& report);

}  // namespace mixtrace::views
