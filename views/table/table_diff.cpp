#include "views/table/table_diff.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>
#include <set>
#include <tuple>
#include <utility>
#include <vector>

#include "utils/sorted_spool.h"
#include "views/table/table_keys.h"

namespace mixtrace::views {
namespace {

using Value = RowTable::Value;
using Values = std::vector<Value>;

bool names_row(const RowTable::Column& column) {
  return !column.is_remark && column.kind != RowTable::kSource &&
         (column.is_text() || column.kind == RowTable::kOrdinal);
}

// Such a column is shown once, and not for each side.
bool is_label(const RowTable::Column& column) {
  return names_row(column) || column.kind == RowTable::kSource;
}

bool is_measure(const RowTable::Column& column) { return column.is_best_descending(); }

// One row of both sides. Either may be null.
struct Pair {
  const Values *base = nullptr, *other = nullptr;

  const Value& name(std::size_t column) const {
    // Only one side may know the source.
    const bool in_base =
        base != nullptr && (other == nullptr || (*base)[column] != Value(std::string()));
    return (*(in_base ? base : other))[column];
  }
};

std::vector<Pair> pair_rows(const RowTable& base, const RowTable& other) {
  std::vector<Pair> pairs;
  std::map<std::pair<Values, std::size_t>, std::size_t> places;
  for (const RowTable* side : {&base, &other}) {
    std::map<Values, std::size_t> counts;
    for (const Values& row : side->rows()) {
      Values names;
      for (std::size_t column = 0; column < row.size(); column++) {
        if (names_row(base.columns()[column])) names.push_back(row[column]);
      }
      const auto [place, is_new] = places.try_emplace({names, counts[names]++}, pairs.size());
      if (is_new) pairs.emplace_back();
      (side == &base ? pairs[place->second].base : pairs[place->second].other) = &row;
    }
  }
  return pairs;
}

// One measure of a pair.
struct Change {
  Value base, other, difference;
  bool is_deviation;

  Change(const Pair& pair, std::size_t index, const RowTable::Column& column)
      : is_deviation(column.kind == RowTable::kDeviation) {
    // A blank sum is zero, but a blank ratio is unknown.
    const bool is_ratio = column.kind == RowTable::kPercent || column.kind == RowTable::kRate ||
                          column.kind == RowTable::kReal;
    const auto side = [&](const Values* row) {
      Value value = row != nullptr ? (*row)[index] : Value();
      if (value.index() != 0 || is_ratio) return value;
      return is_deviation ? Value(0.0) : Value(std::uint64_t{0});
    };
    base = side(pair.base);
    other = side(pair.other);
    if (base.index() == 0 || other.index() == 0) return;
    const auto* from = std::get_if<std::uint64_t>(&base);
    const auto* to = std::get_if<std::uint64_t>(&other);
    const double real = magnitude(other) - magnitude(base);
    if (from != nullptr && to != nullptr) {
      difference = static_cast<std::int64_t>(*to - *from);
    } else if (std::holds_alternative<double>(base) || std::holds_alternative<double>(other)) {
      difference = real;
    } else {
      difference = static_cast<std::int64_t>(real);
    }
  }

  std::optional<double> percentage() const {
    if (magnitude(base) == 0 || difference.index() == 0) return std::nullopt;
    return 100 * magnitude(difference) / magnitude(base);
  }

  double sort_value(const DiffPolicy& policy) const {
    double value =
        policy.percent && !is_deviation ? percentage().value_or(0) : magnitude(difference);
    if (policy.by_magnitude) value = std::abs(value);
    if (policy.sort_column == DiffPolicy::kBase) value = magnitude(base);
    if (policy.sort_column == DiffPolicy::kOther) value = magnitude(other);
    return std::isnan(value) ? 0 : value;
  }

  // With its sign.
  std::string text(const RowTable::Column& column, const DiffPolicy& policy) const {
    if (policy.percent && !column.is_percentage()) {
      const std::optional<double> percent = percentage();
      return percent ? fmt::format("{:+.2f}%", *percent) : "N/A";
    }
    std::string text = cell_text(column.kind, difference);
    if (magnitude(difference) > 0) text.replace(0, text.find_first_not_of(' '), 1, '+');
    return column.is_percentage() && !text.empty() ? text + "pt" : text;
  }
};

void sort_pairs(std::vector<Pair>& pairs, const RowTable& table, std::string_view weight,
                const ReportConfig& config) {
  const std::vector<RowTable::Column>& columns = table.columns();
  std::vector<std::size_t> keys = columns_to_sort_by(table, config.sort_keys);
  if (keys.empty()) {
    keys = {table.find_column(weight).value_or(std::ranges::find_if(columns, is_measure) -
                                               columns.begin())};
  }
  std::ranges::stable_sort(pairs, [&](const Pair& a, const Pair& b) {
    for (const std::size_t key : keys) {
      if (!is_measure(columns[key])) {
        if (a.name(key) != b.name(key)) return a.name(key) < b.name(key);
        continue;
      }
      const double first = Change(a, key, columns[key]).sort_value(config.diff);
      const double second = Change(b, key, columns[key]).sort_value(config.diff);
      if (first != second) return first > second;
    }
    return false;
  });
}

// Those that name a row stay, whatever -f says.
std::vector<RowTable::Column> choose_columns(const RowTable& base, const RowTable& other,
                                             const ReportConfig& config,
                                             std::vector<std::size_t>& places) {
  std::vector<std::size_t> shown;
  if (config.fields) {
    shown = columns_to_show(base, *config.fields, config.format);
  } else {
    for (const RowTable* side : {&base, &other}) {
      if (side->empty() && !(base.empty() && other.empty())) continue;
      const std::vector<std::size_t> own = side->columns_for_people();
      shown.insert(shown.end(), own.begin(), own.end());
    }
  }
  std::vector<RowTable::Column> columns;
  for (std::size_t index = 0; index < base.columns().size(); index++) {
    RowTable::Column column = base.columns()[index];
    if (column.header.empty()) column.header = other.columns()[index].header;
    const bool is_shown = std::ranges::count(shown, index) > 0;
    if (!is_label(column) && (!is_measure(column) || (config.fields && !is_shown))) continue;
    if (is_shown && column.header.empty()) column.header = column.key;
    if (!is_shown && !config.fields) column.header.clear();
    columns.push_back(std::move(column));
    places.push_back(index);
  }
  return columns;
}

// A row of a table that is too large to hold.
struct RowDigest {
  std::uint64_t name = 0;   // A hash of its texts and ordinals.
  std::uint64_t place = 0;  // Those of the base come first.
  double weight = 0;
  bool is_base = false;

  bool operator<(const RowDigest& other) const {
    return std::tie(name, place) < std::tie(other.name, other.place);
  }
};

std::uint64_t hash_of_name(const std::vector<RowTable::Column>& columns, const Values& row) {
  constexpr std::uint64_t kOddMultiplier = 0x9e3779b97f4a7c15;
  std::uint64_t hash = 0;
  for (std::size_t column = 0; column < row.size(); column++) {
    if (names_row(columns[column])) hash = hash * kOddMultiplier + std::hash<Value>()(row[column]);
  }
  return hash;
}

}  // namespace

std::size_t choose_greatest_changes(StreamedTable& base, StreamedTable& other,
                                    std::string_view weight, const DiffPolicy& policy,
                                    std::size_t most) {
  const std::vector<RowTable::Column>& columns = base.chosen.columns();
  const std::size_t weighed = base.chosen.find_column(weight).value_or(0);
  SortedSpool<RowDigest> digests;
  std::uint64_t place = 0;
  for (const StreamedTable* side : {&base, &other}) {
    side->all_rows([&](const Values& row) {
      digests.add({hash_of_name(columns, row), place++, magnitude(row[weighed]), side == &base});
    });
  }

  // The negated change, the place and the name, so that the first is the greatest.
  std::set<std::tuple<double, std::uint64_t, std::uint64_t>> greatest;
  std::size_t pair_count = 0;
  for (auto cursor = digests.read(); cursor.peek() != nullptr; pair_count++) {
    const RowDigest first = *cursor.peek();
    Values base_weight(1), other_weight(1);
    for (; cursor.peek() != nullptr && cursor.peek()->name == first.name; cursor.pop())
      (cursor.peek()->is_base ? base_weight : other_weight).front() = cursor.peek()->weight;
    const Change change({&base_weight, &other_weight}, 0, columns[weighed]);
    greatest.emplace(-change.sort_value(policy), first.place, first.name);
    if (greatest.size() > most) greatest.erase(std::prev(greatest.end()));
  }

  std::set<std::uint64_t> names;
  for (const auto& each : greatest) names.insert(std::get<2>(each));
  for (StreamedTable* side : {&base, &other}) {
    side->all_rows([&](const Values& row) {
      if (names.contains(hash_of_name(columns, row))) side->chosen.add(row);
    });
  }
  return pair_count - greatest.size();
}

RowTable diff_tables(const RowTable& base, const RowTable& other, std::string_view weight,
                     const ReportConfig& config) {
  std::vector<std::size_t> places;
  const std::vector<RowTable::Column> chosen = choose_columns(base, other, config, places);
  std::vector<RowTable::Column> columns;
  for (const RowTable::Column& column : chosen) {
    if (is_label(column)) {
      columns.push_back(column);
      continue;
    }
    const auto header = [&](const char* side) {
      return config.diff.full && !column.header.empty() ? column.header + side : "";
    };
    columns.push_back({"base_" + column.key, header(" [0]"), column.kind});
    columns.push_back({"other_" + column.key, header(" [1]"), column.kind});
    columns.push_back(
        {"diff_" + column.key, config.diff.full ? header(" (diff)") : column.header, column.kind});
  }

  std::vector<Pair> pairs = pair_rows(base, other);
  sort_pairs(pairs, base, weight, config);
  RowTable table(std::move(columns));
  for (const Pair& pair : pairs) {
    Values row;
    for (std::size_t index = 0; index < chosen.size(); index++) {
      if (is_label(chosen[index])) {
        row.push_back(pair.name(places[index]));
        continue;
      }
      const Change change(pair, places[index], chosen[index]);
      row.insert(row.end(), {change.base, change.other,
                             config.format == TableFormat::kText
                                 ? Value(change.text(chosen[index], config.diff))
                                 : change.difference});
    }
    table.add(std::move(row));
  }
  return table;
}

}  // namespace mixtrace::views
