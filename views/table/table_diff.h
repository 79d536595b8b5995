// --diff for any report. The kinds of a table's columns tell how to compare it: texts and ordinals
// say which row is which, and all other numbers are measures, to be subtracted.
//
//   base                other               result
//   function  calls     function  calls     function  base_calls  other_calls  diff_calls
//   solve     10        solve     12        solve     10          12           +2
//   load      1                             load      1           0            -1
#pragma once

#include <cstddef>
#include <string_view>

#include "views/table/report_config.h"
#include "views/table/row_table.h"

namespace mixtrace::views {

// The two have the same columns. Rows are paired by their texts and ordinals, and several that
// agree in those by their order. A row that one side lacks has zeros there. Obeys -s, -f and the
// diff's policy; without -s the greatest change in the column `weight` comes first. Each
// measure becomes three columns: base, other and difference. If `config` asks for text, the
// difference is text with a sign.
RowTable diff_tables(const RowTable& base, const RowTable& other, std::string_view weight,
                     const ReportConfig& config);

struct StreamedTable {
  RowTable::Source all_rows;  // No two have the same texts and ordinals.
  RowTable chosen;
};

// For tables that are too large to hold. Adds to `chosen` the rows of the `most` pairs that
// diff_tables() would put first without -s, and returns the number of the other pairs.
std::size_t choose_greatest_changes(StreamedTable& base, StreamedTable& other,
                                    std::string_view weight, const DiffPolicy& policy,
                                    std::size_t most);

}  // namespace mixtrace::views
