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
#include "views/table/uftrace_layout.h"

namespace mixtrace::views {
namespace {

std::optional<std::string> chosen_table(const Topic& topic, const ReportConfig& config) {
  const std::optional<std::string>& name = config.table;
  if (!name) {
    const bool is_summary = topic.tables.size() > 1 && config.format == TableFormat::kText &&
                            !config.fields && config.sort_keys.empty();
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

// With the table's own keys for -f and -s, if it has those.
ReportConfig config_for(const TopicTable& table, ReportConfig config) {
  if (table.arrangement) {
    config.fields = table.arrangement->fields;
    config.sort_keys = table.arrangement->sort_keys;
  }
  return config;
}

void print_in_full(TopicTable& table, const ReportConfig& config, Output& out) {
  RowTable& rows = table.rows;
  sort_rows(rows, config.sort_keys);
  if (config.fields) {
    rows.keep_columns(columns_to_show(rows, *config.fields, config.format));
  } else {
    rows.hide_blank_columns();
  }
  if (config.lists_keys) {
    for (const RowTable::Column& column : rows.columns()) out.write(column.key + ' ');
    out.write("\n");
  }
  if (!table.has_uftrace_layout || config.format == TableFormat::kJson)
    return rows.print(config.format, out);
  (config.format == TableFormat::kCsv ? print_uftrace_csv : print_uftrace_text)(rows, out);
}

void print_summary(const Topic& topic, TopicReport& report, bool is_diff, Output& out) {
  if (topic.summarise != nullptr) return topic.summarise(report, is_diff, out);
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
                        const ReportConfig& config,
                        const analysis::Scope* compared_with = nullptr) {
  const std::optional<std::string> only_table = chosen_table(topic, config);
  analysis::FunctionNames names(scope.metadata(), scope.demangle());
  TopicReport report =
      topic.report({scope, names, only_table, only_table ? SIZE_MAX : 0, config, compared_with});
  if (report.refusal) {
    if (std::ranges::all_of(report.tables, [](auto& table) { return table.rows.empty(); })) {
      throw Error(*report.refusal);
    }
    report.warnings.emplace_back(report.refusal->what());
  }
  if (topic.is_in != nullptr && !topic.is_in(scope.reader())) {
    report.warnings.insert(
        report.warnings.begin(),
        fmt::format("the trace holds nothing for --{}; {}", topic.name, topic.how_to_record));
  }
  return report;
}

TopicTable diff_of(const TopicTable& base, const TopicTable& other, ReportConfig config) {
  if (base.has_uftrace_layout) config.format = TableFormat::kCsv;  // That layout wants numbers.
  if (base.rows_left_out + other.rows_left_out == 0) {
    return {.name = base.name,
            .title = base.title,
            .rows = diff_tables(base.rows, other.rows, base.gauge, config),
            .rows_in_summary = base.rows_in_summary,
            .has_uftrace_layout = base.has_uftrace_layout};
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

// Null for a member that has nothing to do.
const Team* team_for(const Topic& topic, const ReportConfig& config) {
  if (topic.shares_work) return config.team;
  return config.team->member() == 0 ? &Team::alone() : nullptr;
}

}  // namespace

void validate(const Topic& topic, const ReportConfig& config) {
  if (topic.check != nullptr) return topic.check(config);
  if (!config.avg_total && !config.avg_self) return;
  throw Error(
      fmt::format("cannot use --{} with --avg-{}", topic.name, config.avg_total ? "total" : "self"),
      "the latter is for functions", "give one of them");
}

void report_topic(const Topic& topic, const trace::Reader& reader, const ReportConfig& config,
                  Output& out) {
  validate(topic, config);
  const Team* const team = team_for(topic, config);
  if (team == nullptr) return;
  const analysis::Scope scope(reader, config.selection, std::nullopt, *team);
  const std::optional<std::string> only_table = chosen_table(topic, config);
  TopicReport report = make_report(topic, scope, config);
  if (!only_table) print_summary(topic, report, /*is_diff=*/false, out);
  for (TopicTable& table : report.tables) {
    if (only_table == table.name) print_in_full(table, config_for(table, config), out);
  }
  finish_view(scope, report.shown, out);
  if (out.closed()) return;
  for (const std::string& warning : report.warnings) log::warn(printable(warning));
  for (const std::string& note : report.notes) log::note(printable(note));
}

void diff_topic(const Topic& topic, const DiffSide& base_side, const DiffSide& other_side,
                ReportConfig config, Output& out) {
  config.is_diff = true;
  validate(topic, config);
  const Team* const team = team_for(topic, config);
  if (team == nullptr) return;
  const Comparison traces(base_side, other_side, config.selection, *team);
  const std::optional<std::string> only_table = chosen_table(topic, config);
  const TopicReport base = make_report(topic, traces.base(), config, &traces.other());
  const TopicReport other = make_report(topic, traces.other(), config, &traces.base());
  TopicReport changes;
  for (const TopicTable& table : base.tables) {
    const auto match = std::ranges::find(other.tables, table.name, &TopicTable::name);
    if (match == other.tables.end() || (only_table && only_table != table.name)) continue;
    // A table that one side has refused is not a table of zeros.
    if ((base.refusal && table.rows.empty()) || (other.refusal && match->rows.empty())) continue;
    changes.tables.push_back(diff_of(table, *match, config_for(table, config)));
  }
  for (const TopicReport* side : {&base, &other}) {
    if (changes.tables.empty() && side->refusal) throw Error(*side->refusal);
  }
  traces.print_header(config.format, out);
  if (!only_table) {
    print_summary(topic, changes, /*is_diff=*/true, out);
  } else if (changes.tables.front().has_uftrace_layout && config.format == TableFormat::kText) {
    print_uftrace_diff(changes.tables.front().rows, config.diff, out);
  } else {
    changes.tables.front().rows.print(config.format, out);
  }
  traces.finish(base.shown, other.shown, out);
  if (out.closed()) return;
  for (const auto& [report, scope] :
       {std::pair(&base, &traces.base()), std::pair(&other, &traces.other())}) {
    for (const std::string& text : report->warnings)
      log::warn(traces.about(*scope, printable(text)));
    for (const std::string& text : report->notes) log::note(traces.about(*scope, printable(text)));
  }
}

}  // namespace mixtrace::views
