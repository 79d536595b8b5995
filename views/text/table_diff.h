// --diff for any report that is a RowTable.
#pragma once

#include <string_view>

#include "views/text/commands.h"
#include "views/text/row_table.h"

namespace mixtrace::views {

// The two have the same columns. Rows are paired by their texts and ordinals, and several that
// agree in those by their order. A row that one side lacks has zeros there. Obeys -s, -f and the
// diff's policy; without -s the greatest change in the column `weight` comes first.
RowTable diff_tables(const RowTable& base, const RowTable& other, std::string_view weight,
                     const ReportConfig& config);

}  // namespace mixtrace::views
