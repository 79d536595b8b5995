#include "views/text/row_table.h"

#include <fmt/core.h>

#include <algorithm>
#include <cassert>
#include <cmath>
#include <type_traits>

#include "utils/text.h"
#include "views/export/escape.h"
#include "views/text/format.h"

namespace mixtrace::views {
namespace {

using Value = RowTable::Value;

// Empty for what is no number.
std::string number_text(const Value& value) {
  return std::visit(
      []<typename Type>(const Type& number) -> std::string {
        if constexpr (std::is_integral_v<Type>) return std::to_string(number);
        if constexpr (std::is_floating_point_v<Type>) {
          if (std::isfinite(number)) return fmt::format("{:.2f}", number);
        }
        return {};
      },
      value);
}

std::string text_cell(RowTable::Kind kind, const Value& value, bool colour) {
  if (const auto* text = std::get_if<std::string>(&value)) return printable(*text);
  if (const auto* number = std::get_if<std::uint64_t>(&value)) {
    if (kind == RowTable::kDuration) return *number > 0 ? duration_text(*number, colour) : "0 us";
    if (kind == RowTable::kBytes) return byte_size(*number);
  }
  const std::string number = number_text(value);
  return kind == RowTable::kPercent && !number.empty() ? number + '%' : number;
}

}  // namespace

// RFC 4180. Quotes do not stop a spreadsheet from running a formula; an apostrophe does.
std::string csv_text(std::string_view text) {
  const std::size_t first = text.find_first_not_of(' ');
  const bool is_formula = first != text.npos && text.find_first_of("=+-@") == first;
  // Some spreadsheets split at semicolons, which would start a new cell.
  const bool needs_quotes = text.find_first_of(",;\"") != text.npos;
  std::string field = needs_quotes ? "\"" : "";
  if (is_formula) field += '\'';
  for (const char letter : text) field.append(letter == '"' ? 2 : 1, letter);
  if (needs_quotes) field += '"';
  return field;
}

void RowTable::add(std::vector<Value> row) {
  assert(row.size() == columns_.size());
  rows_.push_back(std::move(row));
}

void RowTable::print(TableFormat format, Output& out) const {
  switch (format) {
    case TableFormat::kText:
      return print_text(out);
    case TableFormat::kCsv:
      return print_csv(out);
    case TableFormat::kJson:
      return print_json(out);
  }
}

void RowTable::print_text(Output& out) const {
  std::vector<std::size_t> widths(columns_.size());
  for (std::size_t index = 0; index < columns_.size(); index++) {
    const Column& column = columns_[index];
    widths[index] = std::max<std::size_t>(column.header.size(), column.kind == kDuration ? 10 : 0);
    for (const std::vector<Value>& row : rows_) {
      widths[index] = std::max(widths[index], text_cell(column.kind, row[index], false).size());
    }
  }
  // `cell` gives the text of a column, with or without colour.
  const auto print_line = [&](const auto& cell) {
    std::string line;
    for (std::size_t index = 0; index < columns_.size(); index++) {
      if (columns_[index].header.empty()) continue;
      const std::size_t padding = widths[index] - cell(index, false).size();
      const bool flush_left = columns_[index].kind == kText;
      line.append(2 + (flush_left ? 0 : padding), ' ').append(cell(index, out.colour()));
      line.append(flush_left ? padding : 0, ' ');
    }
    line.erase(line.find_last_not_of(' ') + 1);
    out.write(line += '\n');
  };
  print_line([&](std::size_t index, bool) { return columns_[index].header; });
  print_line([&](std::size_t index, bool) {
    constexpr std::size_t kLongestLastRule = 20;
    const bool is_last = index + 1 == columns_.size();
    return std::string(is_last ? std::min(widths[index], kLongestLastRule) : widths[index], '=');
  });
  for (const std::vector<Value>& row : rows_) {
    print_line([&](std::size_t index, bool colour) {
      return text_cell(columns_[index].kind, row[index], colour);
    });
  }
}

void RowTable::print_csv(Output& out) const {
  for (const Column& column : columns_) {
    out.write(column.key + (&column == &columns_.back() ? '\n' : ','));
  }
  for (const std::vector<Value>& row : rows_) {
    for (const Value& value : row) {
      const auto* text = std::get_if<std::string>(&value);
      out.write(text != nullptr ? csv_text(printable(*text)) : number_text(value));
      out.write(&value == &row.back() ? "\n" : ",");
    }
  }
}

void RowTable::print_json(Output& out) const {
  out.write("[");
  for (const std::vector<Value>& row : rows_) {
    out.write(&row == &rows_.front() ? "\n{" : ",\n{");
    for (std::size_t index = 0; index < row.size(); index++) {
      const auto* text = std::get_if<std::string>(&row[index]);
      const std::string value =
          text != nullptr ? '"' + json_text(*text) + '"' : number_text(row[index]);
      out.write(fmt::format("{}\"{}\": {}", index == 0 ? "" : ", ", json_text(columns_[index].key),
                            value.empty() ? "null" : value));
    }
    out.write("}");
  }
  out.write("\n]\n");
}

}  // namespace mixtrace::views
