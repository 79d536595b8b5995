// A RowTable in the layout of uftrace's `report`, which scripts parse byte by byte.
//
//     Total time   Self time       Calls  Function [Source]
//     ==========  ==========  ==========  ====================
//       2.158 ms    1.200 us           1  main [tree.c:7]
//
// The table has its numbers first, then one text column, and perhaps a RowTable::kSource. Columns
// have fixed widths, and a duration of zero is blank.
#pragma once

#include <string>

#include "views/common/output.h"
#include "views/table/report_config.h"
#include "views/table/row_table.h"

namespace mixtrace::views {

// As wide as the column, unless it needs more.
std::string uftrace_cell(const RowTable::Column& column, const RowTable::Value& value, bool colour);

void print_uftrace_text(const RowTable& table, Output& out);
void print_uftrace_csv(const RowTable& table, Output& out);

// For a result of diff_tables(), which has the name first, and then three columns for each measure.
void print_uftrace_diff(const RowTable& changes, const DiffPolicy& policy, Output& out);

}  // namespace mixtrace::views
