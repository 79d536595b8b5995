// The columns of the two reports that uftrace has, those of functions and of tasks. Their -f and -s
// take uftrace's words, such as "call", which this turns into the keys of a table.
#pragma once

#include <algorithm>
#include <numeric>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/statistics.h"
#include "views/common/fields.h"
#include "views/table/topic.h"

namespace mixtrace::views {

template <typename Row>
struct ReportField {
  FieldName id;
  std::string_view key, header;
  RowTable::Kind kind = RowTable::kDuration;
  RowTable::Value (*value)(const Row&) = nullptr;  // Null stands for the row's name, as a sort key.
  analysis::Detail detail = analysis::Detail::kSums;
  std::size_t width = 10;
  bool is_centred = false;
  RowTable::Value (*order)(const Row&) = nullptr;  // What -s goes by, if not by `value`.

  RowTable::Column column() const {
    return {std::string(key), std::string(header), kind, false, width, is_centred};
  }
};

// What -f and -s come to.
template <typename Row>
struct FieldChoice {
  std::vector<ReportField<Row>> fields, sort_keys;

  bool has(std::string_view name) const {
    return std::ranges::any_of(fields, [&](auto& field) { return field.id.name == name; });
  }
};

// A word that is no field is tried with `prefix`, which makes "max" mean "self-max".
template <typename Row, std::size_t kCount>
std::vector<ReportField<Row>> choose_sort_keys(const ReportField<Row> (&table)[kCount],
                                               const std::vector<std::string>& options,
                                               std::string_view name_key,
                                               const std::string& prefix) {
  std::string list;
  for (const std::string& option : options) (list += option) += ',';
  std::vector<std::string> words = split_words(list);
  if (words.empty()) words.emplace_back(prefix.empty() ? "total" : "avg");

  std::vector<ReportField<Row>> keys;
  for (const std::string& word : words) {
    const auto field = std::find_if(table, table + kCount, [&](const ReportField<Row>& candidate) {
      const FieldName& id = candidate.id;
      return id.name == word || id.alias == word || id.name == prefix + word;
    });
    if (field == table + kCount && word != name_key) {
      std::string remedy = "use " + std::string(name_key) + " or some of";
      for (const ReportField<Row>& valid : table) (remedy += ' ') += valid.id.name;
      throw SortKeyError("bad value for -s", "there is no sort key '" + word + "'", remedy);
    }
    keys.push_back(word == name_key ? ReportField<Row>{} : *field);
  }
  return keys;
}

// `label_columns` are the name and perhaps the source, and labels(row) gives their values. Rows
// that the sort keys do not tell apart keep their order.
template <typename Row, typename Labels>
TopicTable make_uftrace_table(const TopicQuery& query, const std::vector<Row>& rows,
                              const FieldChoice<Row>& choice,
                              const std::vector<RowTable::Column>& label_columns,
                              const Labels& labels) {
  std::vector<RowTable::Column> columns = label_columns;
  for (const ReportField<Row>& field : choice.fields) columns.push_back(field.column());
  // The name goes last for people, and first for programs. The source is always last.
  const bool has_name_first = query.config.format == TableFormat::kJson || query.config.is_diff;
  std::vector<std::size_t> places(columns.size() - label_columns.size());
  std::iota(places.begin(), places.end(), label_columns.size());
  places.insert(has_name_first ? places.begin() : places.end(), 0);
  if (label_columns.size() > 1) places.push_back(1);
  std::string shown;
  for (const std::size_t place : places) (shown += columns[place].key) += ',';

  // A sort key need not be shown, so each gets a column of its own that -f leaves out.
  std::vector<std::string> sort_keys;
  std::vector<RowTable::Value (*)(const Row&)> orders;
  for (const ReportField<Row>& key : choice.sort_keys) {
    sort_keys.push_back(key.value == nullptr ? label_columns.front().key
                                             : "order" + std::to_string(orders.size()));
    if (key.value == nullptr) continue;
    places.push_back(columns.size());
    // The latest time comes first here, like the largest number.
    columns.push_back(
        {sort_keys.back(), "", key.kind == RowTable::kTimestamp ? RowTable::kNumber : key.kind});
    orders.push_back(key.order != nullptr ? key.order : key.value);
  }

  RowTable table(std::move(columns));
  for (const Row& row : rows) {
    std::vector<RowTable::Value> values = labels(row);
    for (const ReportField<Row>& field : choice.fields) values.push_back(field.value(row));
    for (const auto order : orders) values.push_back(order(row));
    table.add(std::move(values));
  }
  table.keep_columns(places);
  return {.name = label_columns.front().key,
          .rows = std::move(table),
          .arrangement = {{shown, sort_keys}},
          .has_uftrace_layout = true};
}

}  // namespace mixtrace::views
