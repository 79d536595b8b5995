// What the reports and the HTML page both say about MPI's messages and waits.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/waits/selected_calls.h"
#include "analysis/waits/waits.h"
#include "utils/error.h"

namespace mixtrace::views {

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
