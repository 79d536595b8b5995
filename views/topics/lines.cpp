#include "views/topics/topics.h"

#include <fmt/core.h>

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "analysis/line_profile.h"
#include "utils/parallel.h"
#include "utils/text.h"
#include "views/table/joined.h"

namespace mixtrace::views {
namespace {

using analysis::LineProfile;
using analysis::LineTime;
using Columns = std::vector<RowTable::Column>;
using Cells = std::vector<RowTable::Value>;

constexpr std::string_view kTables[] = {"line", "file"};

double percent_of(trace::Nanos part, const LineProfile& profile) {
  return part == 0 ? 0 : 100 * static_cast<double>(part) / static_cast<double>(profile.sum.self);
}

Columns time_columns() {
  return {{"self_ns", "Self time", RowTable::kDuration},
          {"percent", "Share", RowTable::kPercent},
          {"callees_ns", "In callees", RowTable::kDuration},
          {"system_ns", "", RowTable::kDuration},
          {"samples", ""}};
}

Cells time_cells(const LineTime& time, const LineProfile& profile) {
  return {time.self, percent_of(time.self, profile), unless_zero(time.in_callees), time.system,
          time.samples};
}

const std::string& name_of(trace::SourceFileId file, const TopicQuery& query) {
  return query.scope.metadata().samples.files[index_of(file)].name;
}

TopicTable line_table(const LineProfile& profile, const TopicQuery& query) {
  RowTable rows(joined(time_columns(), {{"file", "File", RowTable::kFile},
                                        {"line", "Line", RowTable::kOrdinal},
                                        {"function", "Function", RowTable::kText}}));
  for (const LineTime& time : profile.lines) {
    rows.add(joined(time_cells(time, profile), {name_of(time.file, query), unless_zero(time.line),
                                                std::string(query.names.of(time.function))}));
  }
  return {"line", "CPU time by source line", std::move(rows), /*rows_in_summary=*/20, "self_ns"};
}

TopicTable file_table(const LineProfile& profile, const TopicQuery& query) {
  std::map<std::string, LineTime> files;
  for (const LineTime& time : profile.lines) files[name_of(time.file, query)].add(time);
  RowTable rows(joined(time_columns(), {{"file", "File", RowTable::kText}}));
  for (const auto& [name, time] : files) rows.add(joined(time_cells(time, profile), {name}));
  rows.sort_by(0, /*descending=*/true);
  return {"file", "CPU time by source file", std::move(rows), /*rows_in_summary=*/0, "self_ns"};
}

bool has_samples(const trace::Reader& reader) {
  return reader.metadata().samples.stacks.size() > 1;
}

void add_remarks(const LineProfile& profile, const analysis::Scope& scope, TopicReport& report) {
  if (has_samples(scope.reader()) && !scope.has_samples()) {
    report.warnings.emplace_back(
        "lines are known only from samples, which --no-samples, -t and --cpu-time-filter leave "
        "out; read the trace without those options");
  }
  if (profile.lines.empty()) return;
  report.notes.push_back(
      fmt::format("the times of lines are estimates from {}, and on the CPU only",
                  count_of(profile.sum.samples, "sample")));
  trace::Nanos without_line = 0;
  for (const LineTime& time : profile.lines) without_line += time.line == 0 ? time.self : 0;
  if (without_line == 0) return;
  report.notes.push_back(
      fmt::format("{:.1f}% of the time has no known line, and is listed by function alone; lines "
                  "need code that was compiled with -g, or its debug files",
                  percent_of(without_line, profile)));
}

TopicReport report_lines(const TopicQuery& query) {
  const LineProfile profile = analysis::profile_lines(query.scope, query.names, usable_cpus());
  TopicReport report;
  if (query.wants("line")) report.tables.push_back(line_table(profile, query));
  if (query.wants("file")) report.tables.push_back(file_table(profile, query));
  add_remarks(profile, query.scope, report);
  return report;
}

}  // namespace

const Topic kLinesTopic{
    .name = "lines",
    .help = "Show the hottest source lines of a trace recorded with -t",
    .title = "Lines",
    .about = "Where the CPU time went. Code without source counts for the line that called it.",
    .key = '5',
    .tables = kTables,
    .how_to_record =
        "lines come from samples, so record with a time filter such as -t 1ms, without "
        "--no-samples, for at least some milliseconds of CPU time",
    .is_in = has_samples,
    .report = report_lines};

}  // namespace mixtrace::views
