// `report --task`: a row for each thread.
#include <algorithm>
#include <map>
#include <string>
#include <utility>

#include "analysis/task_report.h"
#include "utils/parallel.h"
#include "views/table/table_keys.h"
#include "views/topics/report_fields.h"
#include "views/topics/topics.h"

namespace mixtrace::views {
namespace {

using analysis::Detail;
using analysis::TaskRow;
using Value = RowTable::Value;

trace::Nanos time_on_cpu(const TaskRow& row) {
  return row.in_calls - std::min(row.off_cpu, row.in_calls);
}

// What has no rank comes last.
Value rank_order(const TaskRow& row) { return static_cast<std::uint32_t>(row.task->rank); }

// clang-format off
constexpr ReportField<TaskRow> kTaskFields[] = {
    {{"total"}, "total_ns", "Total time", RowTable::kDuration,
     [](auto& row) { return Value(row.in_calls); }},
    {{"self"}, "self_ns", "Self time", RowTable::kDuration,
     [](auto& row) { return Value(time_on_cpu(row)); }},
    {{"rank"}, "rank", "Rank", RowTable::kOrdinal,
     [](auto& row) { return rank_cell(row.task->rank); }, Detail::kSums, 5, false, rank_order},
    {{"tid"}, "tid", "TID", RowTable::kOrdinal,
     [](auto& row) { return Value(row.task->tid); }, Detail::kSums, 7},
    {{"func"}, "calls", "Num funcs", RowTable::kNumber,
     [](auto& row) { return Value(row.calls); }},
    {{"sampled", "", false}, "sampled_ns", "Sampled", RowTable::kDuration,
     [](auto& row) { return Value(row.sampled); }},
};
// clang-format on

FieldChoice<TaskRow> choose_task_fields(const ReportConfig& config) {
  return {choose_fields(kTaskFields, config.fields, "all"),
          choose_sort_keys(kTaskFields, config.sort_keys, "name", "")};
}

TopicTable table_of_threads(const TopicQuery& query, std::vector<TaskRow> rows) {
  FieldChoice<TaskRow> choice = choose_task_fields(query.config);
  if (query.config.format == TableFormat::kJson && !choice.has("sampled")) {
    choice.fields.push_back(choose_fields(kTaskFields, "sampled", "").front());
  }
  if (!query.is_job() && !names_field(query.config.fields, "rank")) {
    std::erase_if(choice.fields, [](const auto& field) { return field.id.name == "rank"; });
  }
  std::ranges::stable_sort(rows, {}, [](const TaskRow& row) { return row.task->name; });
  return make_uftrace_table(
      query, rows, choice,
      {{.key = "task", .header = "Task name", .kind = RowTable::kText, .width = 16}},
      [](const TaskRow& row) { return std::vector<Value>{row.task->name}; });
}

// For --diff. Thread ids differ from run to run, so the threads of one rank and name share a row.
TopicTable table_of_names(const ReportConfig& config, const std::vector<TaskRow>& rows) {
  struct Sums {
    std::uint64_t total = 0, self = 0, threads = 0, calls = 0, sampled = 0;
  };
  std::map<std::pair<std::int32_t, std::string>, Sums> by_name;
  for (const TaskRow& row : rows) {
    Sums& sums = by_name[{row.task->rank, row.task->name}];
    sums.total += row.in_calls;
    sums.self += time_on_cpu(row);
    sums.threads++;
    sums.calls += row.calls;
    sums.sampled += row.sampled;
  }
  RowTable table({{"total_ns", "Total time", RowTable::kDuration},
                  {"self_ns", "Self time", RowTable::kDuration},
                  {"rank", "Rank", RowTable::kOrdinal},
                  {"threads", "Threads"},
                  {"calls", "Num funcs"},
                  {"sampled_ns", "", RowTable::kDuration},
                  {"task", "Task name", RowTable::kText}});
  for (const auto& [key, sums] : by_name) {
    table.add({sums.total, sums.self, rank_cell(key.first), sums.threads, sums.calls, sums.sampled,
               key.second});
  }
  TopicTable::Arrangement renamed;
  for (const std::string& option : config.sort_keys) {
    renamed.sort_keys.push_back(rename_keys(option, {{"func", "calls"}, {"name", "task"}}));
  }
  if (config.fields) renamed.fields = rename_keys(*config.fields, {{"func", "calls"}});
  return {.name = "task", .rows = std::move(table), .gauge = "total_ns", .arrangement = renamed};
}

TopicReport report_by_task(const TopicQuery& query) {
  std::vector<TaskRow> rows = analysis::report_tasks(query.scope, usable_cpus());
  std::erase_if(rows, [](const TaskRow& row) { return row.calls == 0 && row.in_calls == 0; });
  TopicReport report{.shown = {.sums = true}};
  for (const TaskRow& row : rows) {
    report.shown.estimated += row.estimated;
    report.shown.sampling.merge({row.samples, row.in_calls - row.sampled, row.sampled});
  }
  report.tables.push_back(query.config.is_diff ? table_of_names(query.config, rows)
                                               : table_of_threads(query, std::move(rows)));
  return report;
}

void check_task_options(const ReportConfig& config) {
  if (!config.is_diff) choose_task_fields(config);  // A diff has other columns.
}

constexpr std::string_view kTaskTables[] = {"task"};

}  // namespace

const Topic kTaskTopic{.name = "task",
                       .help = "Show tasks instead of functions",
                       .commands = Topic::kLive | Topic::kGraph | Topic::kInfo,
                       .tables = kTaskTables,
                       .shares_work = true,
                       .report = report_by_task,
                       .check = check_task_options};

}  // namespace mixtrace::views
