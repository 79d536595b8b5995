// The columns of `graph` and `report`, for a view that lays them out by itself.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/function_report.h"
#include "views/table/table.h"
#include "views/text/commands.h"

namespace mixtrace::views {

struct GraphColumn {
  std::string_view header;                                // As wide as the column.
  trace::Nanos (*duration)(const analysis::Statistics&);  // Null for the address.
  analysis::Detail detail;
  bool chosen;  // By -f.
};

// All of them. Throws Error for a bad -f.
std::vector<GraphColumn> graph_columns(const std::optional<std::string>& fields);

struct ReportRow : analysis::FunctionRow {
  std::uint32_t size = 0;
};

std::vector<ReportRow> report_rows(const analysis::Scope& scope, analysis::FunctionNames& names,
                                   analysis::Detail detail);

struct ReportColumn {
  Column column;
  Cell (*value)(const ReportRow&);
  analysis::Detail detail;
  bool chosen;  // By -f.
};

struct ReportColumns {
  std::vector<ReportColumn> columns;   // All of them.
  std::vector<std::size_t> sort_keys;  // At least one. Beyond `columns` means the name.
};

// Throws Error for a bad -f or -s.
ReportColumns report_columns(const ReportConfig& config);

}  // namespace mixtrace::views
