// `report`: a row for each function.
#include "views/topics/functions.h"

#include <fmt/core.h>

#include <algorithm>
#include <string>

#include "utils/parallel.h"
#include "views/common/format.h"
#include "views/topics/topics.h"

namespace mixtrace::views {
namespace {

using analysis::Detail;
using Value = RowTable::Value;

// 0 for a function without a kept call.
trace::Nanos time_or_zero(trace::Nanos time) { return time == UINT64_MAX ? 0 : time; }

// The first 64.
Value cpu_bits(const ReportRow& row) {
  std::uint64_t bits = 0;
  for (const std::uint32_t cpu : row.cpus) bits |= cpu < 64 ? std::uint64_t{1} << cpu : 0;
  return bits;
}

// Eight hex digits for each 32 CPUs.
Value cpu_mask(const ReportRow& row) {
  std::string text(8 + (row.cpus.empty() ? 0 : *row.cpus.rbegin() / 32 * 8), '\0');
  for (const std::uint32_t cpu : row.cpus)
    text.rbegin()[cpu / 4] |= static_cast<char>(1 << cpu % 4);
  for (char& digit : text) digit = "0123456789abcdef"[static_cast<unsigned char>(digit)];
  return text;
}

// "0-2,5"
Value cpu_list(const ReportRow& row) {
  std::string text;
  for (const std::uint32_t cpu : row.cpus) {
    const bool follows = row.cpus.contains(cpu - 1);
    if (follows && row.cpus.contains(cpu + 1)) continue;
    text += (follows ? "-" : text.empty() ? "" : ",") + std::to_string(cpu);
  }
  return text;
}

// clang-format off
constexpr ReportField<ReportRow> kFunctionFields[] = {
    {{"total"}, "total_ns", "Total time", RowTable::kDuration,
     [](auto& row) { return Value(row.total_time()); }},
    {{"total-avg"}, "total_avg_ns", "Total avg", RowTable::kDuration,
     [](auto& row) { return Value(row.statistics.total_average()); }},
    {{"total-min"}, "total_min_ns", "Total min", RowTable::kDuration,
     [](auto& row) { return Value(row.statistics.total_min()); }, Detail::kSpreads},
    {{"total-max"}, "total_max_ns", "Total max", RowTable::kDuration,
     [](auto& row) { return Value(row.statistics.total_spread.max); }, Detail::kSpreads},
    {{"self"}, "self_ns", "Self time", RowTable::kDuration,
     [](auto& row) { return Value(row.statistics.self); }},
    {{"self-avg"}, "self_avg_ns", "Self avg", RowTable::kDuration,
     [](auto& row) { return Value(row.statistics.self_average()); }},
    {{"self-min"}, "self_min_ns", "Self min", RowTable::kDuration,
     [](auto& row) { return Value(row.statistics.self_min()); }, Detail::kSpreads},
    {{"self-max"}, "self_max_ns", "Self max", RowTable::kDuration,
     [](auto& row) { return Value(row.statistics.self_max()); }, Detail::kSpreads},
    {{"call", "calls"}, "calls", "Calls", RowTable::kNumber,
     [](auto& row) { return Value(row.statistics.calls); }},
    {{"size"}, "size", "Size", RowTable::kNumber,
     [](auto& row) { return Value(std::uint64_t{row.size}); }},
    {{"total-stdv"}, "total_stdv_percent", "Total stdv", RowTable::kDeviation,
     [](auto& row) { return Value(row.statistics.total_deviation()); }, Detail::kSpreads},
    {{"self-stdv"}, "self_stdv_percent", "Self stdv", RowTable::kDeviation,
     [](auto& row) { return Value(row.statistics.self_deviation()); }, Detail::kSpreads},
    {{"total-min-ts"}, "total_min_ts_ns", "Total min ts", RowTable::kTimestamp,
     [](auto& row) { return Value(time_or_zero(row.statistics.total_spread.min_entered)); }, Detail::kSpreads, 18},
    {{"total-max-ts"}, "total_max_ts_ns", "Total max ts", RowTable::kTimestamp,
     [](auto& row) { return Value(time_or_zero(row.statistics.total_spread.max_entered)); }, Detail::kSpreads, 18},
    {{"self-min-ts"}, "self_min_ts_ns", "Self min ts", RowTable::kTimestamp,
     [](auto& row) { return Value(time_or_zero(row.statistics.self_spread.min_entered)); }, Detail::kSpreads, 18},
    {{"self-max-ts"}, "self_max_ts_ns", "Self max ts", RowTable::kTimestamp,
     [](auto& row) { return Value(time_or_zero(row.statistics.self_spread.max_entered)); }, Detail::kSpreads, 18},
    {{"cpu-count"}, "cpu_count", "CPU Count", RowTable::kNumber,
     [](auto& row) { return Value(row.cpus.size()); }, Detail::kSpreads, 9, true},
    {{"cpu-mask"}, "cpu_mask", "CPU MASK", RowTable::kNumber,
     cpu_mask, Detail::kSpreads, 8, true, cpu_bits},
    {{"cpu-list"}, "cpu_list", "CPU LIST", RowTable::kNumber,
     cpu_list, Detail::kSpreads, 8, true, cpu_bits},
    {{"sys", "", false}, "sys_ns", "Sys time", RowTable::kDuration,
     [](auto& row) { return Value(row.statistics.sampled.system); }},
    {{"sampled", "", false}, "sampled_ns", "Sampled", RowTable::kDuration,
     [](auto& row) { return Value(row.statistics.sampled.total); }},
    {{"on-cpu", "cpu-time", false}, "cpu_time_ns", "CPU time", RowTable::kDuration,
     [](auto& row) { return Value(row.cpu_time()); }, Detail::kCpuTime},
};
// clang-format on

// Timestamps and sets of CPUs have no difference. For --diff, "all" means the other fields.
void keep_comparable(std::vector<ReportField<ReportRow>>& fields, const ReportConfig& config) {
  std::erase_if(fields, [&](const ReportField<ReportRow>& field) {
    if (field.kind != RowTable::kTimestamp && !field.is_centred) return false;
    if (names_field(config.fields, "all")) return true;
    throw Error("bad value for -f", fmt::format("--diff cannot compare '{}'", field.header),
                "leave it out");
  });
}

TopicReport report_by_function(const TopicQuery& query) {
  const ReportConfig& config = query.config;
  FieldChoice<ReportRow> choice = choose_function_fields(config);
  // A program cannot read the note on standard error, so JSON says in each row what is an estimate.
  if (config.format == TableFormat::kJson && !choice.has("sampled") &&
      !(config.is_diff && config.fields)) {
    choice.fields.push_back(choose_fields(kFunctionFields, "sampled", "").front());
  }
  if (config.is_diff) keep_comparable(choice.fields, config);
  Detail detail = Detail::kSums;
  for (const auto& field : choice.fields) detail = std::max(detail, field.detail);
  for (const auto& key : choice.sort_keys) detail = std::max(detail, key.detail);
  const std::vector<ReportRow> rows = report_rows(query.scope, query.names, detail);

  TopicReport report{.shown = {.sums = true,
                               .cpu_times = detail == Detail::kCpuTime,
                               .system_times = choice.has("sys")}};
  for (const ReportRow& row : rows) report.shown.add(row.statistics);
  std::vector<RowTable::Column> labels{
      {.key = "function", .header = "Function", .kind = RowTable::kText, .width = 0}};
  if (config.srcline) labels.push_back({"source", "Source", RowTable::kSource});
  report.tables.push_back(
      make_uftrace_table(query, rows, choice, labels, [&](const ReportRow& row) {
        std::vector<Value> values{std::string(row.name)};
        if (config.srcline)
          values.emplace_back(source_location(query.scope.function(row.function)));
        return values;
      }));
  if (!config.is_diff && config.fields && (config.avg_total || config.avg_self)) {
    report.warnings.emplace_back("--avg-total and --avg-self have no effect together with -f");
  }
  return report;
}

constexpr std::string_view kFunctionTables[] = {"function"};

}  // namespace

std::vector<ReportRow> report_rows(const analysis::Scope& scope, analysis::FunctionNames& names,
                                   Detail detail) {
  std::vector<ReportRow> rows;
  for (const analysis::FunctionRow& row : report_functions(scope, names, detail, usable_cpus())) {
    rows.push_back({row, scope.function(row.function).size});
  }
  std::ranges::stable_sort(rows, {}, &ReportRow::name);
  return rows;
}

std::span<const ReportField<ReportRow>> all_function_fields() { return kFunctionFields; }

FieldChoice<ReportRow> choose_function_fields(const ReportConfig& config) {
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

const Topic kFunctionsTopic{
    .name = "functions",
    .commands = Topic::kLive,
    .tables = kFunctionTables,
    .shares_work = true,
    .report = report_by_function,
    .check = [](const ReportConfig& config) { choose_function_fields(config); }};

}  // namespace mixtrace::views
