#include "views/table/table.h"

#include <fmt/core.h>

#include "utils/text.h"
#include "views/common/format.h"

namespace mixtrace::views {
namespace {

constexpr std::size_t kNameRuleWidth = 20;

std::string csv_cell(const Column& column, const Cell& cell) {
  switch (column.format) {
    case Column::kPercent:
      return fmt::format("{:.2f}", cell.percent);
    case Column::kRank:
      return cell.number > INT32_MAX ? "" : std::to_string(cell.number);
    case Column::kCpuMask:
    case Column::kCpuList:
      return cell.text;
    default:
      return std::to_string(cell.number);
  }
}

}  // namespace

std::string text_cell(const Column& column, const Cell& cell, bool colour) {
  switch (column.format) {
    case Column::kDuration:
      return duration_text(cell.number, colour);
    case Column::kTimestamp:
      return timestamp_text(cell.number);
    case Column::kPercent:
      return fmt::format("{:9.2f}%", cell.percent);
    case Column::kCount:
    case Column::kRank:
      return fmt::format("{:>{}}", csv_cell(column, cell), column.width);
    default:
      return fmt::format("{:^{}}", csv_cell(column, cell), column.width);
  }
}

RowTable::Value value_of(const Column& column, const Cell& cell) {
  if (column.format == Column::kPercent) return cell.percent;
  if (column.format == Column::kRank && cell.number > INT32_MAX) return {};
  if (column.format == Column::kCpuMask || column.format == Column::kCpuList) {
    return csv_cell(column, cell);
  }
  return cell.number;
}

void print_table_header(const TableLayout& layout, Output& out) {
  if (layout.csv) {
    out.write("#");
    for (const Column& column : layout.columns) out.write(fmt::format("{},", column.header));
    out.write(fmt::format("{}{}\n", layout.name_header, layout.has_source ? ",Source" : ""));
    return;
  }
  if (layout.columns.empty()) return;
  std::string rule;
  for (const Column& column : layout.columns) {
    out.write(fmt::format("  {:>{}}", column.header, column.width));
    rule.append("  ").append(column.width, '=');
  }
  out.write(fmt::format("  {}{}\n{}  {}\n", layout.name_header,
                        coloured(layout.has_source ? " [Source]" : "", kGray, out.colour()), rule,
                        std::string(kNameRuleWidth, '=')));
}

void print_table_row(const TableLayout& layout, const std::vector<Cell>& cells,
                     std::string_view name, std::string_view source, Output& out) {
  std::string row;
  for (std::size_t index = 0; index < cells.size(); index++) {
    const Column& column = layout.columns[index];
    const bool has_commas = column.format == Column::kCpuList;
    row += layout.csv
               ? (has_commas ? csv_text(cells[index].text) : csv_cell(column, cells[index])) + ","
               : "  " + text_cell(column, cells[index], out.colour());
  }
  if (layout.csv) {
    row += csv_text(printable(name));
    if (layout.has_source) row += "," + csv_text(source);
  } else {
    row += fmt::format("  {:<{}}", printable(name), layout.name_width);
    if (layout.has_source && !source.empty()) {
      row += coloured(fmt::format(" [{}]", source), kGray, out.colour());
    }
  }
  out.write(row += '\n');
}

}  // namespace mixtrace::views
