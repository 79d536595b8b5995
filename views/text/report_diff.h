// report --diff
#pragma once

#include <string>
#include <vector>

#include "analysis/scope.h"
#include "views/common/caveats.h"
#include "views/table/comparison.h"
#include "views/table/table.h"
#include "views/text/commands.h"

namespace mixtrace::views {

// Of functions, of tasks or of ranks, as the config says.
void report_diff(const Comparison& traces, const ReportConfig& config, Output& out);

// The rows of `report`, unsorted and unprinted.
struct FunctionCells {
  struct Field {
    Column column;
    std::string key;  // In CSV and JSON. Empty for the sort key that stands for the name.
  };
  struct Row {
    std::string name, source;
    std::vector<Cell> cells;  // One for each field, then one for each sort key.
  };

  std::vector<Field> fields, sort_keys;
  std::vector<Row> rows;
  Shown shown;
};
FunctionCells function_cells(const analysis::Scope& scope, const ReportConfig& config);

}  // namespace mixtrace::views
