#include "views/text/report_diff.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "utils/text.h"
#include "views/common/fields.h"
#include "views/common/format.h"
#include "views/text/rank_report.h"
#include "views/text/task_diff.h"

namespace mixtrace::views {
namespace {

using Field = FunctionCells::Field;

constexpr double kLargestPercentage = 999.99;

// One cell of both sides. A function that a side lacks has zeros there.
struct Pair {
  Cell base, other;

  std::int64_t difference() const { return static_cast<std::int64_t>(other.number - base.number); }
  double points() const { return other.percent - base.percent; }
  // 0 where there is no base to compare with.
  double percentage() const {
    return base.number == 0
               ? 0
               : 100 * static_cast<double>(difference()) / static_cast<double>(base.number);
  }
};

struct DiffRow {
  std::string name, source;
  std::vector<Pair> pairs;  // Like FunctionCells::Row::cells.
  bool is_in_base = false;
};

// Those of the base by name, then those that only the other has: the order of ties in uftrace.
std::vector<DiffRow> join(const FunctionCells& base, const FunctionCells& other) {
  std::map<std::string_view, DiffRow> by_name;
  for (const FunctionCells* side : {&base, &other}) {
    for (const FunctionCells::Row& from : side->rows) {
      DiffRow& row = by_name[from.name];
      row.name = from.name;
      row.is_in_base |= side == &base;
      if (row.source.empty()) row.source = from.source;
      row.pairs.resize(from.cells.size());
      for (std::size_t i = 0; i < from.cells.size(); i++) {
        (side == &base ? row.pairs[i].base : row.pairs[i].other) = from.cells[i];
      }
    }
  }
  std::vector<DiffRow> rows;
  rows.reserve(by_name.size());
  for (auto& [name, row] : by_name) rows.push_back(std::move(row));
  std::stable_partition(rows.begin(), rows.end(),
                        [](const DiffRow& row) { return row.is_in_base; });
  return rows;
}

double sort_value(const Pair& pair, const Column& column, const DiffPolicy& policy) {
  const bool is_deviation = column.format == Column::kPercent;
  if (policy.sort_column != DiffPolicy::kDifference) {
    const Cell& cell = policy.sort_column == DiffPolicy::kBase ? pair.base : pair.other;
    return is_deviation ? cell.percent : static_cast<double>(cell.number);
  }
  const double change = is_deviation     ? pair.points()
                        : policy.percent ? pair.percentage()
                                         : static_cast<double>(pair.difference());
  return policy.by_magnitude ? std::abs(change) : change;
}

void sort_rows(std::vector<DiffRow>& rows, const FunctionCells& cells, const DiffPolicy& policy) {
  std::stable_sort(rows.begin(), rows.end(), [&](const DiffRow& a, const DiffRow& b) {
    std::size_t index = cells.fields.size();
    for (const Field& key : cells.sort_keys) {
      if (key.key.empty()) return a.name < b.name;
      const double first = sort_value(a.pairs[index], key.column, policy);
      const double second = sort_value(b.pairs[index++], key.column, policy);
      if (first != second) return first > second;
    }
    return false;
  });
}

// The positions of the fields that have a difference. "all" means just those.
std::vector<std::size_t> comparable_fields(const std::vector<Field>& fields,
                                           const ReportConfig& config) {
  const std::vector<std::string> words = split_words(config.fields.value_or(""));
  const bool wants_all = std::ranges::count(words, "all") + std::ranges::count(words, "+all") > 0;
  std::vector<std::size_t> positions;
  for (std::size_t i = 0; i < fields.size(); i++) {
    const Column::Format format = fields[i].column.format;
    if (format == Column::kDuration || format == Column::kCount || format == Column::kPercent) {
      positions.push_back(i);
    } else if (!wants_all) {
      throw Error("bad value for -f",
                  fmt::format("--diff cannot compare '{}'", fields[i].column.header),
                  "leave it out");
    }
  }
  return positions;
}

class TextPrinter {
 public:
  TextPrinter(const DiffPolicy& policy, Output& out) : policy_(policy), out_(out) {}

  void print_header(const std::vector<Column>& columns, bool has_source) {
    if (columns.empty()) return;
    std::string rule;
    for (const Column& column : columns) {
      const std::string header = std::string(column.header) + (policy_.full ? " (diff)" : "");
      out_.write(fmt::format("   {:>{}}", header, width_of(column)));
      rule.append("   ").append(width_of(column), '=');
    }
    out_.write(fmt::format("   Function{}\n{}   ====================\n",
                           coloured(has_source ? " [Source]" : "", kGray, out_.colour()), rule));
  }

  void print_cell(const Column& column, const Pair& pair) {
    out_.write("   ");
    if (policy_.full) {
      if (column.format == Column::kCount) out_.write(" ");
      out_.write(
          fmt::format("{}  {}  ", side_text(column, pair.base), side_text(column, pair.other)));
    }
    const auto [number, unit] = change_text(column, pair);
    const std::size_t width = !policy_.full                     ? 11
                              : column.format == Column::kCount ? 9
                                                                : width_of(column) - 24;
    const std::size_t size =
        number.size() + (column.format == Column::kDuration && !policy_.percent ? 3 : unit.size());
    out_.write(std::string(width - std::min(width, size), ' '));
    const std::string_view colour = colour_of(column, pair);
    out_.write(coloured(number, colour, out_.colour() && !colour.empty()) + unit);
  }

 private:
  std::size_t width_of(const Column& column) const {
    if (!policy_.full) return 11;
    return column.format == Column::kCount ||
                   (column.format == Column::kDuration && policy_.percent)
               ? 32
               : 35;
  }

  std::string side_text(const Column& column, const Cell& cell) const {
    if (column.format == Column::kCount) return fmt::format("{:9}", cell.number);
    if (column.format == Column::kPercent) return fmt::format("{:9.2f}%", cell.percent);
    return cell.number == 0 ? "         -" : duration_text(cell.number, out_.colour());
  }

  // The number and its unit.
  std::pair<std::string, std::string> change_text(const Column& column, const Pair& pair) const {
    const auto limited = [](double value) {
      return fmt::format("{:+.2f}", std::clamp(value, -kLargestPercentage, kLargestPercentage));
    };
    if (column.format == Column::kCount) return {fmt::format("{:+}", pair.difference()), ""};
    if (column.format == Column::kPercent) return {limited(pair.points()), "%pt"};
    if (policy_.percent) {
      if (pair.base.number == 0 || pair.other.number == 0) return {"N/A", " "};
      return {limited(pair.percentage()), "%"};
    }
    if (pair.difference() == 0) return {"0", " us"};
    const std::string text = duration_text(std::abs(pair.difference()), out_.colour());
    const std::size_t start = text.find_first_not_of(' ');
    const std::size_t end = text.find(' ', start);
    return {(pair.difference() > 0 ? '+' : '-') + text.substr(start, end - start),
            text.substr(end)};
  }

  // Warm for more, cool for less; none for a change in time of under 3% or, as a duration, 5 us.
  std::string_view colour_of(const Column& column, const Pair& pair) const {
    constexpr std::string_view kMuchLess = "\033[94m", kLess = "\033[36m", kMore = "\033[35m";
    if (column.format == Column::kDuration && !policy_.percent) {
      constexpr std::int64_t kNotable = 5'000, kLarge = 100'000;
      const std::int64_t nanos = pair.difference();
      if (nanos > kNotable) return nanos > kLarge ? kRed : kMore;
      if (nanos < -kNotable) return nanos < -kLarge ? kMuchLess : kLess;
      return {};
    }
    double change = column.format == Column::kPercent ? pair.points() : pair.percentage();
    if (column.format == Column::kCount || (change == 0 && pair.difference() != 0)) {
      change = 100 * static_cast<double>(pair.difference());
    }
    if (change > 3) return change > 30 ? kRed : kMore;
    if (change < -3) return change < -30 ? kMuchLess : kLess;
    return {};
  }

  const DiffPolicy& policy_;
  Output& out_;
};

void print_text(const std::vector<DiffRow>& rows, const std::vector<Field>& fields,
                const std::vector<std::size_t>& shown, const ReportConfig& config, Output& out) {
  TextPrinter printer(config.diff, out);
  std::vector<Column> columns;
  columns.reserve(shown.size());
  for (const std::size_t i : shown) columns.push_back(fields[i].column);
  printer.print_header(columns, config.srcline);
  for (const DiffRow& row : rows) {
    for (const std::size_t i : shown) printer.print_cell(fields[i].column, row.pairs[i]);
    const bool has_source = config.srcline && !row.source.empty();
    out.write(
        fmt::format("   {}{}\n", printable(row.name),
                    coloured(has_source ? " [" + row.source + "]" : "", kGray, out.colour())));
  }
}

// For programs, every field has both sides and their difference.
void print_data(const std::vector<DiffRow>& rows, const std::vector<Field>& fields,
                const std::vector<std::size_t>& shown, const ReportConfig& config, Output& out) {
  std::vector<RowTable::Column> columns{{"function"}};
  for (const std::size_t i : shown) {
    for (const char* side : {"base_", "other_", "diff_"}) columns.push_back({side + fields[i].key});
  }
  if (config.srcline) columns.push_back({"source"});
  RowTable table(std::move(columns));
  for (const DiffRow& row : rows) {
    std::vector<RowTable::Value> values{row.name};
    for (const std::size_t i : shown) {
      const Column& column = fields[i].column;
      const Pair& pair = row.pairs[i];
      values.push_back(value_of(column, pair.base));
      values.push_back(value_of(column, pair.other));
      if (column.format == Column::kPercent) {
        values.emplace_back(pair.points());
      } else {
        values.emplace_back(pair.difference());
      }
    }
    if (config.srcline) values.emplace_back(row.source);
    table.add(std::move(values));
  }
  table.print(config.format, out);
}

}  // namespace

void report_diff(const Comparison& traces, const ReportConfig& config, Output& out) {
  if (config.by_rank) return diff_by_rank(traces, config, out);
  if (config.by_task) return diff_by_task(traces, config, out);
  const FunctionCells base_cells = function_cells(traces.base(), config);
  const FunctionCells other_cells = function_cells(traces.other(), config);
  const std::vector<std::size_t> shown = comparable_fields(base_cells.fields, config);
  std::vector<DiffRow> rows = join(base_cells, other_cells);
  sort_rows(rows, base_cells, config.diff);

  traces.print_header(config.format, out);
  if (config.format == TableFormat::kText) {
    print_text(rows, base_cells.fields, shown, config, out);
  } else {
    print_data(rows, base_cells.fields, shown, config, out);
  }
  traces.finish(base_cells.shown, other_cells.shown, out);
}

}  // namespace mixtrace::views
