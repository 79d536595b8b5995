#include "views/text/task_diff.h"

#include <algorithm>
#include <map>
#include <string>
#include <utility>

#include "analysis/task_report.h"
#include "utils/parallel.h"
#include "views/table/table_diff.h"
#include "views/table/table_keys.h"

namespace mixtrace::views {
namespace {

RowTable task_table(const analysis::Scope& scope, Shown& shown) {
  struct Sums {
    std::uint64_t total = 0, self = 0, threads = 0, calls = 0, sampled = 0;
  };
  std::map<std::pair<std::int32_t, std::string>, Sums> by_name;
  for (const analysis::TaskRow& row : analysis::report_tasks(scope, usable_cpus())) {
    if (row.calls == 0 && row.in_calls == 0) continue;
    Sums& sums = by_name[{row.task->rank, row.task->name}];
    sums.total += row.in_calls;
    sums.self += row.in_calls - std::min(row.off_cpu, row.in_calls);
    sums.threads++;
    sums.calls += row.calls;
    sums.sampled += row.sampled;
    shown.estimated += row.estimated;
    shown.sampling.merge({row.samples, row.in_calls - row.sampled, row.sampled});
  }
  RowTable table({{"total_ns", "Total time", RowTable::kDuration},
                  {"self_ns", "Self time", RowTable::kDuration},
                  {"rank", "Rank", RowTable::kOrdinal},
                  {"threads", "Threads"},
                  {"calls", "Num funcs"},
                  {"sampled_ns", "", RowTable::kDuration},
                  {"task", "Task name", RowTable::kText}});
  for (const auto& [key, sums] : by_name) {
    table.add({sums.total, sums.self, key.first == trace::kNoRank ? RowTable::Value() : key.first,
               sums.threads, sums.calls, sums.sampled, key.second});
  }
  return table;
}

}  // namespace

void diff_by_task(const Comparison& traces, const ReportConfig& config, Output& out) {
  ReportConfig renamed = config;
  for (std::string& option : renamed.sort_keys) {
    option = rename_keys(option, {{"func", "calls"}, {"name", "task"}});
  }
  if (renamed.fields) renamed.fields = rename_keys(*renamed.fields, {{"func", "calls"}});
  Shown in_base{.sums = true}, in_other{.sums = true};
  const RowTable base = task_table(traces.base(), in_base);
  const RowTable changes =
      diff_tables(base, task_table(traces.other(), in_other), "total_ns", renamed);
  traces.print_header(config.format, out);
  changes.print(config.format, out);
  traces.finish(in_base, in_other, out);
}

}  // namespace mixtrace::views
