// The columns of `graph`, for a view that lays them out by itself.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/statistics.h"

namespace mixtrace::views {

struct GraphColumn {
  std::string_view header;                                // As wide as the column.
  trace::Nanos (*duration)(const analysis::Statistics&);  // Null for the address.
  analysis::Detail detail;
  bool chosen;  // By -f.
};

// All of them. Throws Error for a bad -f.
std::vector<GraphColumn> graph_columns(const std::optional<std::string>& fields);

}  // namespace mixtrace::views
