#include "views/topics/topic_text.h"

#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "utils/log.h"
#include "utils/text.h"
#include "views/text/caveats.h"
#include "views/text/fields.h"

namespace mixtrace::views {
namespace {

std::optional<std::string> chosen_table(const Topic& topic, const ReportConfig& config) {
  if (config.by_rank && config.table.value_or("rank") != "rank") {
    throw Error("cannot use --ranks with --by " + *config.table, "each chooses a table",
                "give one of them");
  }
  const std::optional<std::string> name = config.by_rank ? "rank" : config.table;
  if (!name) {
    const bool is_summary =
        config.format == TableFormat::kText && !config.fields && config.sort_keys.empty();
    return is_summary ? std::nullopt : std::optional<std::string>(topic.tables.front());
  }
  for (const std::string_view known : topic.tables) {
    if (*name == known || *name == std::string(known) + 's') return std::string(known);
  }
  throw Error(fmt::format("cannot report --{} by '{}'", topic.name, *name),
              "there is no such table",
              fmt::format("choose among {}", fmt::join(topic.tables, ", ")));
}

// `word` comes from split_words(). The unit of a key may be left out, as in "total" for total_ns.
std::optional<std::size_t> find_column(const RowTable& table, std::string word) {
  std::replace(word.begin(), word.end(), '-', '_');
  for (const char* unit : {"", "_ns", "_bytes"}) {
    if (const std::optional<std::size_t> found = table.find_column(word + unit)) return found;
  }
  return std::nullopt;
}

std::string remedy_for_key(const RowTable& table) {
  std::vector<std::string_view> keys;
  for (const RowTable::Column& column : table.columns()) keys.push_back(column.key);
  return fmt::format("choose among {}", fmt::join(keys, ", "));
}

void sort_rows(RowTable& table, const std::vector<std::string>& options) {
  std::vector<std::size_t> keys;
  for (const std::string& option : options) {
    for (const std::string& word : split_words(option)) {
      const std::optional<std::size_t> column = find_column(table, word);
      if (!column) {
        throw SortKeyError("cannot sort by '" + word + "'", "this table has no such column",
                           remedy_for_key(table));
      }
      keys.push_back(*column);
    }
  }
  for (auto key = keys.rbegin(); key != keys.rend(); ++key) {
    table.sort_by(*key, table.columns()[*key].is_best_descending());
  }
}

// "a,b", "+a,b" or "all". A column that is asked for shows in text too.
void choose_columns(RowTable& table, std::string_view option, TableFormat format) {
  const bool adds = option.starts_with('+');
  std::vector<std::size_t> chosen;
  const auto choose = [&](std::size_t column) {
    if (std::count(chosen.begin(), chosen.end(), column) == 0) chosen.push_back(column);
  };
  const std::vector<RowTable::Column>& columns = table.columns();
  for (std::size_t column = 0; column < columns.size(); column++) {
    const bool is_default = format != TableFormat::kText || !columns[column].header.empty();
    if (option == "all" || (adds && is_default)) choose(column);
  }
  for (const std::string& word : split_words(option.substr(adds ? 1 : 0))) {
    if (option == "all") break;
    const std::optional<std::size_t> column = find_column(table, word);
    if (!column) {
      throw Error("cannot show the field '" + word + "'", "this table has no such column",
                  remedy_for_key(table));
    }
    choose(*column);
  }
  if (chosen.empty()) throw Error("cannot use -f", "it names no column", remedy_for_key(table));
  table.keep_columns(chosen);
}

void print_summary(const Topic& topic, TopicReport& report, Output& out) {
  bool is_first = true;
  for (TopicTable& table : report.tables) {
    const std::size_t count = table.rows.rows().size();
    const std::size_t shown = std::min(count, table.rows_in_summary);
    if (shown == 0) continue;
    const std::optional<std::size_t> gauge = table.rows.find_column(table.gauge);
    const bool sorts = table.is_sequence && gauge;
    if (sorts) table.rows.sort_by(*gauge, /*descending=*/true);
    out.write(fmt::format("{}{}{}\n", is_first ? "" : "\n", printable(table.title),
                          sorts ? ", longest first" : ""));
    is_first = false;
    table.rows.keep_first(shown);
    table.rows.hide_blank_columns();
    table.rows.print(TableFormat::kText, out);
    if (shown == count) continue;
    out.write(fmt::format("  and {}, which `report --{} --by {}` lists\n",
                          count_of(count - shown, "more row"), topic.name, table.name));
  }
  if (is_first) report.tables.front().rows.print(TableFormat::kText, out);
}

}  // namespace

void report_topic(const Topic& topic, const trace::Reader& reader, const ReportConfig& config,
                  Output& out) {
  const analysis::Scope scope(reader, config.selection);
  analysis::FunctionNames names(scope.metadata(), scope.demangle());
  const TopicQuery query{scope, names, chosen_table(topic, config)};
  TopicReport report = topic.report(query);
  if (!query.only_table) print_summary(topic, report, out);
  for (TopicTable& table : report.tables) {
    if (query.only_table != table.name) continue;
    sort_rows(table.rows, config.sort_keys);
    if (!config.fields) table.rows.hide_blank_columns();
    if (config.fields) choose_columns(table.rows, *config.fields, config.format);
    table.rows.print(config.format, out);
  }
  finish_view(scope, {}, out);
  if (out.closed()) return;
  if (!topic.is_in(reader)) {
    log::warn(fmt::format("the trace holds nothing for --{}; {}", topic.name, topic.how_to_record));
  }
  for (const std::string& warning : report.warnings) log::warn(printable(warning));
  for (const std::string& note : report.notes) log::note(printable(note));
}

}  // namespace mixtrace::views
