#include "views/table/uftrace_layout.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "utils/text.h"
#include "views/common/format.h"

namespace mixtrace::views {
namespace {

using Column = RowTable::Column;

constexpr std::string_view kNameRule = "====================";

bool has_source(const RowTable& table) { return table.columns().back().kind == RowTable::kSource; }

std::string source_header(const RowTable& table, bool colour) {
  return coloured(has_source(table) ? " [Source]" : "", kGray, colour);
}

// " [tree.c:7]", or nothing.
std::string source_suffix(const RowTable& table, const std::vector<RowTable::Value>& row) {
  const std::string source = has_source(table) ? cell_text(RowTable::kSource, row.back()) : "";
  return source.empty() ? "" : " [" + source + "]";
}

// One measure of one row of a diff.
class ChangeCell {
 public:
  ChangeCell(const Column& column, const RowTable::Value& base, const RowTable::Value& other,
             const RowTable::Value& difference, const DiffPolicy& policy, bool colour)
      : column_(column),
        base_(base),
        other_(other),
        difference_(magnitude(difference)),
        policy_(policy),
        colour_(colour) {}

  static std::size_t width(const Column& column, const DiffPolicy& policy) {
    if (!policy.full) return 11;
    const bool is_narrow =
        column.kind == RowTable::kNumber || (column.kind == RowTable::kDuration && policy.percent);
    return is_narrow ? 32 : 35;
  }

  std::string text() const {
    std::string text;
    if (policy_.full)
      text = fmt::format("{}{}  {}  ", is_count() ? " " : "", side_text(base_), side_text(other_));
    const auto [number, unit] = change_text();
    const std::size_t room = !policy_.full ? 11 : is_count() ? 9 : width(column_, policy_) - 24;
    const std::size_t size = number.size() + (shows_duration() ? 3 : unit.size());
    text.append(room - std::min(room, size), ' ');
    return text + coloured(number, colour(), colour_ && !colour().empty()) + unit;
  }

 private:
  bool is_count() const { return column_.kind == RowTable::kNumber; }
  bool shows_duration() const { return column_.kind == RowTable::kDuration && !policy_.percent; }
  // 0 where there is no base to compare with.
  double percentage() const {
    return magnitude(base_) == 0 ? 0 : 100 * difference_ / magnitude(base_);
  }

  std::string side_text(const RowTable::Value& value) const {
    if (is_count()) return fmt::format("{:>9}", number_text(value));
    if (column_.kind == RowTable::kDuration && magnitude(value) == 0) return "         -";
    return uftrace_cell(column_, value, colour_);
  }

  // The number and its unit.
  std::pair<std::string, std::string> change_text() const {
    const auto limited = [](double value) {
      constexpr double kLargestPercentage = 999.99;
      return fmt::format("{:+.2f}", std::clamp(value, -kLargestPercentage, kLargestPercentage));
    };
    if (is_count()) return {fmt::format("{:+.0f}", difference_), ""};
    if (column_.is_percentage()) return {limited(difference_), "%pt"};
    if (policy_.percent) {
      if (magnitude(base_) == 0 || magnitude(other_) == 0) return {"N/A", " "};
      return {limited(percentage()), "%"};
    }
    if (difference_ == 0) return {"0", " us"};
    const std::string text =
        duration_text(static_cast<trace::Nanos>(std::abs(difference_)), colour_);
    const std::size_t start = text.find_first_not_of(' ');
    const std::size_t end = text.find(' ', start);
    return {(difference_ > 0 ? '+' : '-') + text.substr(start, end - start), text.substr(end)};
  }

  // Warm for more, cool for less; none for a change in time of under 3% or, as a duration, 5 us.
  std::string_view colour() const {
    const double notable = shows_duration() ? 5'000 : 3, large = shows_duration() ? 100'000 : 30;
    double change = difference_;
    if (!shows_duration() && !column_.is_percentage()) {
      change = is_count() || percentage() == 0 ? 100 * difference_ : percentage();
    }
    if (change > notable) return change > large ? kRed : kMagenta;
    if (change < -notable) return change < -large ? kBlue : kCyan;
    return {};
  }

  const Column& column_;
  const RowTable::Value &base_, &other_;
  const double difference_;
  const DiffPolicy& policy_;
  const bool colour_;
};

}  // namespace

std::string uftrace_cell(const Column& column, const RowTable::Value& value, bool colour) {
  if (column.is_percentage()) return fmt::format("{:9.2f}%", magnitude(value));
  if (column.kind == RowTable::kDuration)
    return duration_text(std::get<std::uint64_t>(value), colour);
  if (column.kind == RowTable::kTimestamp) return timestamp_text(std::get<std::uint64_t>(value));
  const std::string text = cell_text(column.kind, value);
  if (column.is_text()) return fmt::format("{:<{}}", text, column.width);
  return column.is_centred ? fmt::format("{:^{}}", text, column.width)
                           : fmt::format("{:>{}}", text, column.width);
}

void print_uftrace_text(const RowTable& table, Output& out) {
  std::vector<Column> columns = table.columns();
  if (has_source(table)) columns.pop_back();
  std::string header, rule;
  for (std::size_t index = 0; index + 1 < columns.size(); index++) {
    Column& column = columns[index];
    for (const std::vector<RowTable::Value>& row : table.rows()) {
      const auto* cpus = std::get_if<std::string>(&row[index]);
      if (cpus != nullptr) column.width = std::max(column.width, cpus->size());
    }
    header += fmt::format("  {:>{}}", column.header, column.width);
    rule.append("  ").append(column.width, '=');
  }
  if (!header.empty()) {
    out.write(fmt::format("{}  {}{}\n{}  {}\n", header, columns.back().header,
                          source_header(table, out.colour()), rule, kNameRule));
  }
  for (const std::vector<RowTable::Value>& row : table.rows()) {
    for (std::size_t index = 0; index < columns.size(); index++) {
      out.write("  " + uftrace_cell(columns[index], row[index], out.colour()));
    }
    const std::string source = source_suffix(table, row);
    out.write(coloured(source, kGray, out.colour() && !source.empty()) + '\n');
  }
}

void print_uftrace_csv(const RowTable& table, Output& out) {
  for (const Column& column : table.columns()) {
    out.write((&column == &table.columns().front() ? "#" : ",") + column.header);
  }
  out.write("\n");
  table.print_csv_rows(out);
}

void print_uftrace_diff(const RowTable& changes, const DiffPolicy& policy, Output& out) {
  const std::vector<Column>& columns = changes.columns();
  std::string header, rule;
  for (std::size_t base = 1; base + 2 < columns.size(); base += 3) {
    const std::size_t width = ChangeCell::width(columns[base], policy);
    header += fmt::format("   {:>{}}", columns[base + 2].header, width);
    rule.append("   ").append(width, '=');
  }
  if (!header.empty()) {
    out.write(fmt::format("{}   {}{}\n{}   {}\n", header, columns.front().header,
                          source_header(changes, out.colour()), rule, kNameRule));
  }
  for (const std::vector<RowTable::Value>& row : changes.rows()) {
    for (std::size_t base = 1; base + 2 < columns.size(); base += 3) {
      out.write("   " + ChangeCell(columns[base], row[base], row[base + 1], row[base + 2], policy,
                                   out.colour())
                            .text());
    }
    out.write(fmt::format("   {}{}\n", cell_text(RowTable::kText, row.front()),
                          coloured(source_suffix(changes, row), kGray, out.colour())));
  }
}

}  // namespace mixtrace::views
