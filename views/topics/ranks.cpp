// `report --ranks`: each function's time, compared across the ranks of an MPI job.
#include <fmt/core.h>

#include <algorithm>

#include "analysis/rank_report.h"
#include "utils/parallel.h"
#include "views/common/fields.h"
#include "views/table/table_keys.h"
#include "views/topics/topics.h"

namespace mixtrace::views {
namespace {

using analysis::RankRow;

struct SortKey {
  std::string_view name;
  trace::Nanos (*value)(const RankRow&) = nullptr;  // Null for the name.
};

constexpr SortKey kSortKeys[] = {
    {"imbalance", [](const RankRow& row) { return row.max - row.mean; }},
    {"min", [](const RankRow& row) { return row.min; }},
    {"mean", [](const RankRow& row) { return row.mean; }},
    {"max", [](const RankRow& row) { return row.max; }},
    {"total", [](const RankRow& row) { return row.sum; }},
    {"func"},
};

std::vector<SortKey> choose_rank_keys(const ReportConfig& config) {
  std::vector<SortKey> keys;
  for (const std::string& option : config.sort_keys) {
    for (const std::string& word : split_words(option)) {
      const auto* key = std::find_if(std::begin(kSortKeys), std::end(kSortKeys),
                                     [&](const SortKey& known) { return known.name == word; });
      if (key == std::end(kSortKeys)) {
        std::string remedy = "use some of";
        for (const SortKey& valid : kSortKeys) (remedy += ' ') += valid.name;
        throw SortKeyError("bad value for -s", "--ranks has no sort key '" + word + "'", remedy);
      }
      keys.push_back(*key);
    }
  }
  if (keys.empty()) keys = {kSortKeys[0], kSortKeys[3]};
  return keys;
}

// The rows are in order already, but a diff sorts them anew by their changes.
TopicTable::Arrangement arrange_ranks(const ReportConfig& config) {
  if (!config.is_diff) return {.fields = "all"};
  TopicTable::Arrangement renamed;
  for (const std::string& option : config.sort_keys) {
    renamed.sort_keys.push_back(rename_keys(option, {{"total", "mean"}, {"func", "function"}}));
  }
  if (renamed.sort_keys.empty()) renamed.sort_keys = {"imbalance,max"};
  return renamed;
}

TopicReport report_by_rank(const TopicQuery& query) {
  const analysis::Scope& scope = query.scope;
  const ReportConfig& config = query.config;
  const bool has_sampled =
      config.format == TableFormat::kJson &&
      (scope.has_samples() || (config.is_diff && query.compared_with->has_samples()));
  TopicReport report{.shown = {.sums = true}};
  const std::vector<SortKey> keys = choose_rank_keys(config);
  analysis::FunctionNames& names = query.names;
  std::vector<RankRow> rows = report_ranks(
      scope, names, config.avg_self ? analysis::RankTime::kSelf : analysis::RankTime::kTotal,
      usable_cpus());
  std::sort(rows.begin(), rows.end(), [&](const RankRow& a, const RankRow& b) {
    for (auto key = keys.begin(); key != keys.end() && key->value != nullptr; ++key) {
      if (key->value(a) != key->value(b)) return key->value(a) > key->value(b);
    }
    return names.of(a.function) < names.of(b.function);
  });

  std::vector<RowTable::Column> columns{
      {"imbalance_ns", "Imbalance", RowTable::kDuration},
      {"min_ns", "Min", RowTable::kDuration},
      {"mean_ns", "Mean", RowTable::kDuration},
      {"max_ns", "Max", RowTable::kDuration},
      RowTable::remark({"min_rank", "Min rank", RowTable::kOrdinal}),
      RowTable::remark({"max_rank", "Max rank", RowTable::kOrdinal}),
      {"ranks", "Ranks"},
      {"function", "Function", RowTable::kText}};
  if (has_sampled) columns.push_back({"sampled_ns"});
  RowTable table(std::move(columns));
  for (const RankRow& row : rows) {
    std::vector<RowTable::Value> values{
        row.max - row.mean,      row.min,      row.mean,  row.max,
        rank_cell(row.min_rank), row.max_rank, row.ranks, std::string(names.of(row.function))};
    if (has_sampled) values.emplace_back(row.sampled);
    table.add(std::move(values));
    report.shown.estimated += row.estimated;
    report.shown.sampling.merge(row.sampling);
  }
  report.tables.push_back(
      {.name = "function", .rows = std::move(table), .arrangement = arrange_ranks(config)});
  return report;
}

void check_rank_options(const ReportConfig& config) {
  if (config.fields)
    throw Error("cannot make the report", "--ranks and -f exclude each other", "leave one out");
  choose_rank_keys(config);
}

constexpr std::string_view kRanksTables[] = {"function"};

}  // namespace

const Topic kRanksTopic{.name = "ranks",
                        .help = "Compare the MPI ranks, function by function",
                        .commands = Topic::kLive,
                        .tables = kRanksTables,
                        .shares_work = true,
                        .report = report_by_rank,
                        .check = check_rank_options};

}  // namespace mixtrace::views
