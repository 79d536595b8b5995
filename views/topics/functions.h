// The rows and columns of the function report. The TUI takes these and not the finished table, as
// its user changes columns and order without a new analysis.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "analysis/function_report.h"
#include "views/topics/report_fields.h"

namespace mixtrace::views {

struct ReportRow : analysis::FunctionRow {
  std::uint32_t size = 0;
};

// By name. They refer to `names`.
std::vector<ReportRow> report_rows(const analysis::Scope& scope, analysis::FunctionNames& names,
                                   analysis::Detail detail);

std::span<const ReportField<ReportRow>> all_function_fields();
// It has at least one sort key. Throws Error for a bad -f or -s.
FieldChoice<ReportRow> choose_function_fields(const ReportConfig& config);

}  // namespace mixtrace::views
