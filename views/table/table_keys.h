// The columns of a RowTable that -s and -f name. The unit of a key may be left out, as in "total"
// for total_ns.
#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "views/table/row_table.h"

namespace mixtrace::views {

// `options` are each -s, as typed. Throws SortKeyError.
std::vector<std::size_t> columns_to_sort_by(const RowTable& table,
                                            const std::vector<std::string>& options);

// `option` is "a,b", "+a,b" or "all". Throws Error.
std::vector<std::size_t> columns_to_show(const RowTable& table, std::string_view option,
                                         TableFormat format);

// For a report whose words for -s and -f are not its keys. The result is an option again.
std::string rename_keys(std::string_view option, const std::map<std::string, std::string>& keys);

}  // namespace mixtrace::views
