// The layouts of `report`: columns of numbers and then a name, as text or as CSV.
#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "views/common/output.h"
#include "views/table/row_table.h"

namespace mixtrace::views {

struct Column {
  enum Format { kDuration, kCount, kRank, kPercent, kTimestamp, kCpuCount, kCpuMask, kCpuList };

  std::string_view header;
  Format format = kDuration;
  std::size_t width = 10;
};

struct Cell {
  std::uint64_t number = 0;
  double percent = 0;
  std::string text;  // Of a set of CPUs.

  friend std::partial_ordering operator<=>(const Cell& a, const Cell& b) {
    return a.number != b.number ? a.number <=> b.number : a.percent <=> b.percent;
  }
};

struct TableLayout {
  std::vector<Column> columns;
  std::string_view name_header;
  std::size_t name_width = 0;
  bool has_source = false;
  bool csv = false;
};

// As wide as the column, unless it needs more.
std::string text_cell(const Column& column, const Cell& cell, bool colour);

// For a table in JSON.
RowTable::Value value_of(const Column& column, const Cell& cell);

void print_table_header(const TableLayout& layout, Output& out);
// One cell per column. `name` is text from the trace; `source` is printable already.
void print_table_row(const TableLayout& layout, const std::vector<Cell>& cells,
                     std::string_view name, std::string_view source, Output& out);

}  // namespace mixtrace::views
