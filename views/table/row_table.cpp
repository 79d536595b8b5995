#include "views/table/row_table.h"

#include <fmt/core.h>

#include <algorithm>
#include <cassert>
#include <cmath>
#include <numeric>
#include <type_traits>

#include "utils/files.h"
#include "utils/text.h"
#include "views/common/escape.h"
#include "views/common/format.h"

namespace mixtrace::views {
namespace {

using Value = RowTable::Value;

// One column for each character, which is right for most scripts.
std::size_t width_of(std::string_view text) {
  return std::count_if(text.begin(), text.end(), [](char byte) { return (byte & 0xc0) != 0x80; });
}

// Of a duration, a size or a rate.
std::string with_unit(RowTable::Kind kind, std::uint64_t number, bool colour) {
  if (kind == RowTable::kDuration) return number > 0 ? duration_text(number, colour) : "0 us";
  return byte_size(number) + (kind == RowTable::kRate ? "/s" : "");
}

}  // namespace

bool is_less(const Value& a, const Value& b) {
  if (a.index() == b.index()) return a < b;
  const auto group = [](const Value& value) {
    return std::holds_alternative<std::string>(value) ? 2 : value.index() == 0 ? 0 : 1;
  };
  return group(a) != group(b) ? group(a) < group(b) : magnitude(a) < magnitude(b);
}

double magnitude(const Value& value) {
  return std::visit(
      []<typename Type>(const Type& number) -> double {
        if constexpr (std::is_arithmetic_v<Type>) return static_cast<double>(number);
        return 0;
      },
      value);
}

std::string number_text(const Value& value, RowTable::Kind kind) {
  return std::visit(
      [kind]<typename Type>(const Type& number) -> std::string {
        if constexpr (std::is_integral_v<Type>) return std::to_string(number);
        if constexpr (std::is_floating_point_v<Type>) {
          if (!std::isfinite(number)) return {};
          return kind == RowTable::kReal ? fmt::format("{}", number)
                                         : fmt::format("{:.2f}", number);
        }
        return {};
      },
      value);
}

std::string cell_text(RowTable::Kind kind, const Value& value, bool colour) {
  if (const auto* text = std::get_if<std::string>(&value)) {
    return printable(kind == RowTable::kFile ? file_name(*text) : std::string_view(*text));
  }
  const auto* exact = std::get_if<std::uint64_t>(&value);
  const auto* real = std::get_if<double>(&value);
  if (kind == RowTable::kTimestamp && exact != nullptr) {
    const std::string time = timestamp_text(*exact);
    return time.substr(time.find_first_not_of(' '));
  }
  if (kind == RowTable::kReal && real != nullptr) return fmt::format("{:.10g}", *real);
  std::string number = number_text(value, kind);
  if (number.empty()) return number;
  if (kind == RowTable::kDuration || kind == RowTable::kBytes || kind == RowTable::kRate) {
    constexpr double kLargest = 1e19;
    const auto size = static_cast<std::uint64_t>(std::min(std::abs(magnitude(value)), kLargest));
    std::string text = with_unit(kind, exact != nullptr ? *exact : size, colour);
    if (magnitude(value) < 0) text.replace(0, text.find_first_not_of(' '), 1, '-');
    return text;
  }
  return kind == RowTable::kPercent || kind == RowTable::kDeviation ? number + '%' : number;
}

std::string shorten_path(std::string_view path, std::size_t longest) {
  constexpr std::string_view kGap = "...";
  if (path.size() <= longest) return std::string(path);
  const std::size_t room = longest - std::min(longest, kGap.size());
  std::size_t cut = path.find(RowTable::kPathSeparator, path.size() - room);
  if (cut == path.npos) cut = path.rfind(RowTable::kPathSeparator);
  return cut == path.npos ? std::string(path) : std::string(kGap).append(path.substr(cut));
}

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

std::optional<std::size_t> RowTable::find_column(std::string_view key) const {
  for (std::size_t index = 0; index < columns_.size() && !key.empty(); index++) {
    if (columns_[index].key == key) return index;
  }
  return std::nullopt;
}

std::vector<std::size_t> RowTable::columns_for_people() const {
  std::vector<std::size_t> shown;
  for (std::size_t index = 0; index < columns_.size(); index++) {
    const auto has_value = [&](const std::vector<Value>& row) {
      const auto* text = std::get_if<std::string>(&row[index]);
      return text != nullptr ? !text->empty() : row[index].index() != 0;
    };
    if (columns_[index].header.empty()) continue;
    if (rows_.empty() || std::any_of(rows_.begin(), rows_.end(), has_value)) shown.push_back(index);
  }
  return shown;
}

void RowTable::hide_blank_columns() {
  const std::vector<std::size_t> shown = columns_for_people();
  for (std::size_t index = 0; index < columns_.size(); index++) {
    if (!std::binary_search(shown.begin(), shown.end(), index)) columns_[index].header.clear();
  }
}

std::vector<std::size_t> RowTable::order_by(std::optional<std::size_t> column,
                                            bool descending) const {
  std::vector<std::size_t> order(rows_.size());
  std::iota(order.begin(), order.end(), 0);
  if (!column) return order;
  std::stable_sort(order.begin(), order.end(), [&](std::size_t a, std::size_t b) {
    return is_less(rows_[descending ? b : a][*column], rows_[descending ? a : b][*column]);
  });
  return order;
}

void RowTable::sort_by(std::size_t column, bool descending) {
  std::vector<std::vector<Value>> sorted;
  sorted.reserve(rows_.size());
  for (const std::size_t row : order_by(column, descending))
    sorted.push_back(std::move(rows_[row]));
  rows_ = std::move(sorted);
}

void RowTable::keep_first(std::size_t rows) { rows_.resize(std::min(rows, rows_.size())); }

void RowTable::keep_columns(const std::vector<std::size_t>& chosen) {
  const auto keep = [&]<typename Item>(std::vector<Item>& items) {
    std::vector<Item> kept;
    kept.reserve(chosen.size());
    for (const std::size_t index : chosen) kept.push_back(std::move(items[index]));
    items = std::move(kept);
  };
  keep(columns_);
  for (std::vector<Value>& row : rows_) keep(row);
  for (Column& column : columns_) {
    if (column.header.empty()) column.header = column.key;
  }
}

void RowTable::print(TableFormat format, Output& out) const {
  switch (format) {
    case TableFormat::kText:
      return print_text(out);
    case TableFormat::kCsv:
      for (const Column& column : columns_) {
        out.write(column.key + (&column == &columns_.back() ? '\n' : ','));
      }
      return print_csv_rows(out);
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
      widths[index] = std::max(widths[index], width_of(cell_text(column.kind, row[index])));
    }
  }
  // `cell` gives the text of a column, with or without colour.
  const auto print_line = [&](const auto& cell) {
    std::string line;
    for (std::size_t index = 0; index < columns_.size(); index++) {
      if (columns_[index].header.empty()) continue;
      const std::size_t padding = widths[index] - width_of(cell(index, false));
      const bool flush_left = columns_[index].is_text();
      line.append(2 + (flush_left ? 0 : padding), ' ').append(cell(index, out.colour()));
      line.append(flush_left ? padding : 0, ' ');
    }
    line.erase(line.find_last_not_of(' ') + 1);
    out.write(line += '\n');
  };
  print_line([&](std::size_t index, bool) { return columns_[index].header; });
  print_line([&](std::size_t index, bool) {
    constexpr std::size_t kLongestLastRule = 20;
    const bool is_last = std::all_of(columns_.begin() + index + 1, columns_.end(),
                                     [](const Column& later) { return later.header.empty(); });
    return std::string(is_last && columns_[index].is_text()
                           ? std::min(widths[index], kLongestLastRule)
                           : widths[index],
                       '=');
  });
  for (const std::vector<Value>& row : rows_) {
    print_line([&](std::size_t index, bool colour) {
      return cell_text(columns_[index].kind, row[index], colour);
    });
  }
}

void RowTable::print_csv_rows(Output& out) const {
  for (const std::vector<Value>& row : rows_) {
    for (std::size_t index = 0; index < row.size(); index++) {
      const auto* text = std::get_if<std::string>(&row[index]);
      out.write(text != nullptr ? csv_text(printable(*text))
                                : number_text(row[index], columns_[index].kind));
      out.write(index + 1 == row.size() ? "\n" : ",");
    }
  }
}

void RowTable::print_json(Output& out) const {
  out.write("[");
  for (const std::vector<Value>& row : rows_) {
    out.write(&row == &rows_.front() ? "\n{" : ",\n{");
    for (std::size_t index = 0; index < row.size(); index++) {
      const auto* text = std::get_if<std::string>(&row[index]);
      const std::string value = text != nullptr ? '"' + json_text(*text) + '"'
                                                : number_text(row[index], columns_[index].kind);
      out.write(fmt::format("{}\"{}\": {}", index == 0 ? "" : ", ", json_text(columns_[index].key),
                            value.empty() ? "null" : value));
    }
    out.write("}");
  }
  out.write("\n]\n");
}

}  // namespace mixtrace::views
