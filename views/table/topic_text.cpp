#include "views/table/topic_text.h"

#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "utils/log.h"
#include "utils/text.h"
#include "views/common/caveats.h"
#include "views/table/table_diff.h"
#include "views/table/table_keys.h"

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

void sort_rows(RowTable& table, const std::vector<std::string>& options) {
  const std::vector<std::size_t> keys = columns_to_sort_by(table, options);
  for (auto key = keys.rbegin(); key != keys.rend(); ++key) {
    table.sort_by(*key, table.columns()[*key].is_best_descending());
  }
}

void print_summary(const Topic& topic, TopicReport& report, Output& out) {
  bool is_first = true;
  for (TopicTable& table : report.tables) {
    const std::size_t count = table.row_count();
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

// Throws the topic's refusal, unless other tables are left to show.
TopicReport make_report(const Topic& topic, const analysis::Scope& scope,
                        const std::optional<std::string>& only_table) {
  analysis::FunctionNames names(scope.metadata(), scope.demangle());
  TopicReport report = topic.report({scope, names, only_table, only_table ? SIZE_MAX : 0});
  if (report.refusal) {
    if (std::ranges::all_of(report.tables, [](auto& table) { return table.rows.empty(); })) {
      throw Error(*report.refusal);
    }
    report.warnings.emplace_back(report.refusal->what());
  }
  if (!topic.is_in(scope.reader())) {
    report.warnings.insert(
        report.warnings.begin(),
        fmt::format("the trace holds nothing for --{}; {}", topic.name, topic.how_to_record));
  }
  return report;
}

TopicTable diff_of(const TopicTable& base, const TopicTable& other, const ReportConfig& config) {
  if (base.rows_left_out + other.rows_left_out == 0) {
    return {base.name, base.title, diff_tables(base.rows, other.rows, base.gauge, config),
            base.rows_in_summary};
  }
  // The rows that have changed most need not be the longest.
  StreamedTable base_side{base.all_rows, RowTable(base.rows.columns())};
  StreamedTable other_side{other.all_rows, RowTable(other.rows.columns())};
  const std::size_t left_out =
      choose_greatest_changes(base_side, other_side, base.gauge, config.diff, base.rows_in_summary);
  return {.name = base.name,
          .title = base.title,
          .rows = diff_tables(base_side.chosen, other_side.chosen, base.gauge, config),
          .rows_in_summary = base.rows_in_summary,
          .rows_left_out = left_out};
}

}  // namespace

void report_topic(const Topic& topic, const trace::Reader& reader, const ReportConfig& config,
                  Output& out) {
  const analysis::Scope scope(reader, config.selection);
  const std::optional<std::string> only_table = chosen_table(topic, config);
  TopicReport report = make_report(topic, scope, only_table);
  if (!only_table) print_summary(topic, report, out);
  for (TopicTable& table : report.tables) {
    if (only_table != table.name) continue;
    sort_rows(table.rows, config.sort_keys);
    if (config.fields) {
      table.rows.keep_columns(columns_to_show(table.rows, *config.fields, config.format));
    } else {
      table.rows.hide_blank_columns();
    }
    table.rows.print(config.format, out);
  }
  finish_view(scope, {}, out);
  if (out.closed()) return;
  for (const std::string& warning : report.warnings) log::warn(printable(warning));
  for (const std::string& note : report.notes) log::note(printable(note));
}

void diff_topic(const Topic& topic, const Comparison& traces, const ReportConfig& config,
                Output& out) {
  const std::optional<std::string> only_table = chosen_table(topic, config);
  const TopicReport base = make_report(topic, traces.base(), only_table);
  const TopicReport other = make_report(topic, traces.other(), only_table);
  TopicReport changes;
  for (const TopicTable& table : base.tables) {
    const auto match = std::ranges::find(other.tables, table.name, &TopicTable::name);
    if (match == other.tables.end() || (only_table && only_table != table.name)) continue;
    // A table that one side has refused is not a table of zeros.
    if ((base.refusal && table.rows.empty()) || (other.refusal && match->rows.empty())) continue;
    changes.tables.push_back(diff_of(table, *match, config));
  }
  for (const TopicReport* side : {&base, &other}) {
    if (changes.tables.empty() && side->refusal) throw Error(*side->refusal);
  }
  traces.print_header(config.format, out);
  if (only_table) {
    changes.tables.front().rows.print(config.format, out);
  } else {
    print_summary(topic, changes, out);
  }
  traces.finish({}, {}, out);
  if (out.closed()) return;
  for (const auto& [report, scope] :
       {std::pair(&base, &traces.base()), std::pair(&other, &traces.other())}) {
    for (const std::string& text : report->warnings)
      log::warn(traces.about(*scope, printable(text)));
    for (const std::string& text : report->notes) log::note(traces.about(*scope, printable(text)));
  }
}

}  // namespace mixtrace::views
