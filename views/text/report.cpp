#include <algorithm>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "analysis/function_report.h"
#include "analysis/task_report.h"
#include "utils/log.h"
#include "utils/parallel.h"
#include "views/common/caveats.h"
#include "views/common/fields.h"
#include "views/common/format.h"
#include "views/table/table.h"
#include "views/text/columns.h"
#include "views/text/commands.h"
#include "views/text/rank_report.h"
#include "views/text/report_diff.h"

namespace mixtrace::views {
namespace {

using analysis::Detail;
using analysis::TaskRow;

using FunctionRow = ReportRow;

template <typename Row>
struct ReportField {
  FieldName id;
  Column column;
  Cell (*value)(const Row&) = nullptr;  // Null stands for the row's name, as a sort key.
  Detail detail = Detail::kSums;
  bool ascending = false;
};

// 0 for a function without a kept call.
Cell timestamp(trace::Nanos time) { return {time == UINT64_MAX ? 0 : time}; }

// Eight hex digits for each 32 CPUs.
Cell cpu_mask(const FunctionRow& row) {
  Cell cell{.text = std::string(8 + (row.cpus.empty() ? 0 : *row.cpus.rbegin() / 32 * 8), '\0')};
  for (const std::uint32_t cpu : row.cpus) {
    cell.text.rbegin()[cpu / 4] |= static_cast<char>(1 << cpu % 4);
    if (cpu < 64) cell.number |= std::uint64_t{1} << cpu;
  }
  for (char& digit : cell.text) digit = "0123456789abcdef"[static_cast<unsigned char>(digit)];
  return cell;
}

// "0-2,5"
Cell cpu_list(const FunctionRow& row) {
  Cell cell{cpu_mask(row).number};
  for (const std::uint32_t cpu : row.cpus) {
    const bool follows = row.cpus.contains(cpu - 1);
    if (follows && row.cpus.contains(cpu + 1)) continue;
    cell.text += (follows ? "-" : cell.text.empty() ? "" : ",") + std::to_string(cpu);
  }
  return cell;
}

// clang-format off
constexpr ReportField<FunctionRow> kFunctionFields[] = {
    {{"total"}, {"Total time"},
     [](auto& row) { return Cell{row.total_time()}; }},
    {{"total-avg"}, {"Total avg"},
     [](auto& row) { return Cell{row.statistics.total_average()}; }},
    {{"total-min"}, {"Total min"},
     [](auto& row) { return Cell{row.statistics.total_min()}; }, Detail::kSpreads},
    {{"total-max"}, {"Total max"},
     [](auto& row) { return Cell{row.statistics.total_spread.max}; }, Detail::kSpreads},
    {{"self"}, {"Self time"},
     [](auto& row) { return Cell{row.statistics.self}; }},
    {{"self-avg"}, {"Self avg"},
     [](auto& row) { return Cell{row.statistics.self_average()}; }},
    {{"self-min"}, {"Self min"},
     [](auto& row) { return Cell{row.statistics.self_min()}; }, Detail::kSpreads},
    {{"self-max"}, {"Self max"},
     [](auto& row) { return Cell{row.statistics.self_max()}; }, Detail::kSpreads},
    {{"call", "calls"}, {"Calls", Column::kCount},
     [](auto& row) { return Cell{row.statistics.calls}; }},
    {{"size"}, {"Size", Column::kCount},
     [](auto& row) { return Cell{row.size}; }},
    {{"total-stdv"}, {"Total stdv", Column::kPercent},
     [](auto& row) { return Cell{0, row.statistics.total_deviation()}; }, Detail::kSpreads},
    {{"self-stdv"}, {"Self stdv", Column::kPercent},
     [](auto& row) { return Cell{0, row.statistics.self_deviation()}; }, Detail::kSpreads},
    {{"total-min-ts"}, {"Total min ts", Column::kTimestamp, 18},
     [](auto& row) { return timestamp(row.statistics.total_spread.min_entered); }, Detail::kSpreads},
    {{"total-max-ts"}, {"Total max ts", Column::kTimestamp, 18},
     [](auto& row) { return timestamp(row.statistics.total_spread.max_entered); }, Detail::kSpreads},
    {{"self-min-ts"}, {"Self min ts", Column::kTimestamp, 18},
     [](auto& row) { return timestamp(row.statistics.self_spread.min_entered); }, Detail::kSpreads},
    {{"self-max-ts"}, {"Self max ts", Column::kTimestamp, 18},
     [](auto& row) { return timestamp(row.statistics.self_spread.max_entered); }, Detail::kSpreads},
    {{"cpu-count"}, {"CPU Count", Column::kCpuCount, 9},
     [](auto& row) { return Cell{row.cpus.size()}; }, Detail::kSpreads},
    {{"cpu-mask"}, {"CPU MASK", Column::kCpuMask, 8}, cpu_mask, Detail::kSpreads},
    {{"cpu-list"}, {"CPU LIST", Column::kCpuList, 8}, cpu_list, Detail::kSpreads},
    {{"sys", "", false}, {"Sys time"},
     [](auto& row) { return Cell{row.statistics.sampled.system}; }},
    {{"sampled", "", false}, {"Sampled"},
     [](auto& row) { return Cell{row.statistics.sampled.total}; }},
    {{"on-cpu", "cpu-time", false}, {"CPU time"},
     [](auto& row) { return Cell{row.cpu_time()}; }, Detail::kCpuTime},
};

constexpr ReportField<TaskRow> kTaskFields[] = {
    {{"total"}, {"Total time"},
     [](auto& row) { return Cell{row.in_calls}; }},
    {{"self"}, {"Self time"},
     [](auto& row) { return Cell{row.in_calls - std::min(row.off_cpu, row.in_calls)}; }},
    {{"rank"}, {"Rank", Column::kRank, 5},
     [](auto& row) { return Cell{static_cast<std::uint32_t>(row.task->rank)}; }, Detail::kSums, true},
    {{"tid"}, {"TID", Column::kCount, 7},
     [](auto& row) { return Cell{static_cast<std::uint32_t>(row.task->tid)}; }, Detail::kSums, true},
    {{"func"}, {"Num funcs", Column::kCount},
     [](auto& row) { return Cell{row.calls}; }},
    {{"sampled", "", false}, {"Sampled"},
     [](auto& row) { return Cell{row.sampled}; }},
};
// clang-format on

std::string_view name_of(const FunctionRow& row) { return row.name; }
std::string_view name_of(const TaskRow& row) { return row.task->name; }

// What the options come to.
template <typename Row>
struct Plan {
  std::vector<ReportField<Row>> fields;
  std::vector<ReportField<Row>> sort_keys;
};

template <typename Row>
bool has_field(const Plan<Row>& plan, std::string_view name) {
  return std::ranges::any_of(plan.fields, [&](auto& field) { return field.id.name == name; });
}

// A program cannot read the note on standard error, so JSON says in each row what is an estimate.
template <typename Row, std::size_t kCount>
void add_sampled_to_json(const ReportField<Row> (&table)[kCount], TableFormat format,
                         Plan<Row>& plan) {
  if (format != TableFormat::kJson || has_field(plan, "sampled")) return;
  plan.fields.push_back(choose_fields(table, "sampled", "").front());
}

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

Plan<FunctionRow> plan_function_report(const ReportConfig& config) {
  if (config.avg_total && config.avg_self) {
    throw Error("cannot make the report", "--avg-total and --avg-self exclude each other",
                "choose the columns with -f, as in -f total-avg,self-avg");
  }
  std::string prefix;
  std::string defaults = "total,self,call";
  if (!config.fields && (config.avg_total || config.avg_self)) {
    prefix = config.avg_total ? "total-" : "self-";
    defaults = prefix + "avg," + prefix + "min," + prefix + "max," + prefix + "stdv";
  }
  return {choose_fields(kFunctionFields, config.fields, defaults),
          choose_sort_keys(kFunctionFields, config.sort_keys, "func", prefix)};
}

Plan<TaskRow> plan_task_report(const ReportConfig& config) {
  return {choose_fields(kTaskFields, config.fields, "all"),
          choose_sort_keys(kTaskFields, config.sort_keys, "name", "")};
}

template <typename Row>
void sort_rows(std::vector<Row>& rows, const std::vector<ReportField<Row>>& keys) {
  std::stable_sort(rows.begin(), rows.end(), [&](const Row& a, const Row& b) {
    for (const ReportField<Row>& key : keys) {
      const std::partial_ordering order =
          key.value == nullptr ? name_of(b) <=> name_of(a) : key.value(a) <=> key.value(b);
      if (std::is_neq(order)) return std::is_lt(order) == key.ascending;
    }
    return name_of(a) < name_of(b);
  });
}

// "total-avg" becomes "total_avg_ns".
std::string json_key(const FieldName& id, const Column& column) {
  std::string key(id.alias.empty() ? id.name : id.alias);
  std::replace(key.begin(), key.end(), '-', '_');
  if (key == "func") return "calls";
  if (column.format == Column::kPercent) return key + "_percent";
  const bool is_time = column.format == Column::kDuration || column.format == Column::kTimestamp;
  return is_time ? key + "_ns" : key;
}

template <typename Row, typename SourceOf>
void print_json(const std::vector<Row>& rows, const Plan<Row>& plan, bool has_source,
                const SourceOf& source_of, Output& out) {
  std::vector<RowTable::Column> columns{{std::is_same_v<Row, TaskRow> ? "task" : "function"}};
  for (const ReportField<Row>& field : plan.fields)
    columns.push_back({json_key(field.id, field.column)});
  if (has_source) columns.push_back({"source"});
  RowTable table(std::move(columns));
  for (const Row& row : rows) {
    std::vector<RowTable::Value> values{std::string(name_of(row))};
    for (const ReportField<Row>& field : plan.fields) {
      values.push_back(value_of(field.column, field.value(row)));
    }
    if (has_source) values.emplace_back(source_of(row));
    table.add(std::move(values));
  }
  table.print(TableFormat::kJson, out);
}

template <typename Row, typename SourceOf>
void print_rows(std::vector<Row> rows, const Plan<Row>& plan, TableFormat format,
                TableLayout layout, const SourceOf& source_of, Output& out) {
  sort_rows(rows, plan.sort_keys);
  if (format == TableFormat::kJson)
    return print_json(rows, plan, layout.has_source, source_of, out);
  layout.csv = format == TableFormat::kCsv;
  for (const ReportField<Row>& field : plan.fields) {
    Column& column = layout.columns.emplace_back(field.column);
    if (column.format != Column::kCpuMask && column.format != Column::kCpuList) continue;
    for (const Row& row : rows) column.width = std::max(column.width, field.value(row).text.size());
  }
  print_table_header(layout, out);
  std::vector<Cell> cells;
  for (const Row& row : rows) {
    cells.clear();
    for (const ReportField<Row>& field : plan.fields) cells.push_back(field.value(row));
    print_table_row(layout, cells, name_of(row), source_of(row), out);
  }
}

// They refer to `names`.
std::vector<FunctionRow> function_rows(const analysis::Scope& scope, const Plan<FunctionRow>& plan,
                                       analysis::FunctionNames& names, Shown& shown) {
  Detail detail = Detail::kSums;
  for (const auto& field : plan.fields) detail = std::max(detail, field.detail);
  for (const auto& key : plan.sort_keys) detail = std::max(detail, key.detail);
  shown.sums = true;
  shown.cpu_times = detail == Detail::kCpuTime;
  shown.system_times = has_field(plan, "sys");
  std::vector<FunctionRow> rows = report_rows(scope, names, detail);
  for (const FunctionRow& row : rows) shown.add(row.statistics);
  return rows;
}

void report_by_function(const trace::Reader& reader, const ReportConfig& config, Output& out) {
  Plan<FunctionRow> plan = plan_function_report(config);
  add_sampled_to_json(kFunctionFields, config.format, plan);
  const analysis::Scope scope(reader, config.selection);
  analysis::FunctionNames names(scope.metadata(), scope.demangle());
  Shown shown;
  std::vector<FunctionRow> rows = function_rows(scope, plan, names, shown);
  print_rows(
      std::move(rows), plan, config.format,
      {.name_header = "Function", .has_source = config.srcline},
      [&](const FunctionRow& row) { return source_location(scope.function(row.function)); }, out);
  finish_view(scope, shown, out);
  if (config.fields && (config.avg_total || config.avg_self)) {
    log::warn("--avg-total and --avg-self have no effect together with -f");
  }
}

void report_by_task(const trace::Reader& reader, const ReportConfig& config, Output& out) {
  Plan<TaskRow> plan = plan_task_report(config);
  add_sampled_to_json(kTaskFields, config.format, plan);
  if (reader.metadata().ranks.empty() && !names_field(config.fields, "rank")) {
    std::erase_if(plan.fields, [](const auto& field) { return field.id.name == "rank"; });
  }
  const analysis::Scope scope(reader, config.selection);
  std::vector<TaskRow> rows = analysis::report_tasks(scope, usable_cpus());
  std::erase_if(rows, [](const TaskRow& row) { return row.calls == 0 && row.in_calls == 0; });
  Shown shown{.sums = true};
  for (const TaskRow& row : rows) {
    shown.estimated += row.estimated;
    shown.sampling.merge({row.samples, row.in_calls - row.sampled, row.sampled});
  }
  print_rows(
      std::move(rows), plan, config.format, {.name_header = "Task name", .name_width = 16},
      [](const TaskRow& /*row*/) { return std::string(); }, out);
  finish_view(scope, shown, out);
}

}  // namespace

std::vector<ReportRow> report_rows(const analysis::Scope& scope, analysis::FunctionNames& names,
                                   Detail detail) {
  std::vector<ReportRow> rows;
  for (const analysis::FunctionRow& row : report_functions(scope, names, detail, usable_cpus())) {
    rows.push_back({row, scope.function(row.function).size});
  }
  return rows;
}

ReportColumns report_columns(const ReportConfig& config) {
  const Plan<FunctionRow> plan = plan_function_report(config);
  const auto place_of = [](const ReportField<FunctionRow>& field) -> std::size_t {
    return std::find_if(std::begin(kFunctionFields), std::end(kFunctionFields),
                        [&](const auto& each) { return each.id.name == field.id.name; }) -
           std::begin(kFunctionFields);
  };
  ReportColumns all;
  for (const auto& field : kFunctionFields) {
    all.columns.push_back({field.column, field.value, field.detail, false});
  }
  for (const auto& field : plan.fields) all.columns[place_of(field)].chosen = true;
  for (const auto& key : plan.sort_keys) all.sort_keys.push_back(place_of(key));
  return all;
}

FunctionCells function_cells(const analysis::Scope& scope, const ReportConfig& config) {
  Plan<FunctionRow> plan = plan_function_report(config);
  if (!config.fields) add_sampled_to_json(kFunctionFields, config.format, plan);
  analysis::FunctionNames names(scope.metadata(), scope.demangle());
  FunctionCells result;
  for (const FunctionRow& row : function_rows(scope, plan, names, result.shown)) {
    result.rows.push_back({std::string(row.name), source_location(scope.function(row.function))});
    for (const auto* list : {&plan.fields, &plan.sort_keys}) {
      for (const auto& field : *list) {
        result.rows.back().cells.push_back(field.value != nullptr ? field.value(row) : Cell{});
      }
    }
  }
  for (const auto& field : plan.fields) {
    result.fields.push_back({field.column, json_key(field.id, field.column)});
  }
  for (const auto& key : plan.sort_keys) {
    result.sort_keys.push_back({key.column, std::string(key.id.name)});
  }
  return result;
}

void validate(const ReportConfig& config) {
  if (config.by_rank) {
    validate_rank_report(config);
  } else if (config.by_task) {
    plan_task_report(config);
  } else {
    plan_function_report(config);
  }
}

void report(const trace::Reader& reader, const ReportConfig& config, Output& out) {
  if (config.by_rank) return report_by_rank(reader, config, out);
  (config.by_task ? report_by_task : report_by_function)(reader, config, out);
}

}  // namespace mixtrace::views
