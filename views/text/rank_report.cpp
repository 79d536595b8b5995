#include "views/text/rank_report.h"

#include <fmt/core.h>

#include <algorithm>

#include "analysis/rank_report.h"
#include "utils/parallel.h"
#include "views/common/caveats.h"
#include "views/common/fields.h"
#include "views/common/format.h"
#include "views/table/table_diff.h"
#include "views/table/table_keys.h"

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

std::vector<SortKey> choose_sort_keys(const ReportConfig& config) {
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

RowTable rank_table(const analysis::Scope& scope, const ReportConfig& config, bool has_sampled,
                    Shown& shown) {
  const std::vector<SortKey> keys = choose_sort_keys(config);
  analysis::FunctionNames names(scope.metadata(), scope.demangle());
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
        row.max - row.mean,
        row.min,
        row.mean,
        row.max,
        row.min_rank == trace::kNoRank ? RowTable::Value() : row.min_rank,
        row.max_rank,
        row.ranks,
        std::string(names.of(row.function))};
    if (has_sampled) values.emplace_back(row.sampled);
    table.add(std::move(values));
    shown.estimated += row.estimated;
    shown.sampling.merge(row.sampling);
  }
  return table;
}

}  // namespace

void validate_rank_report(const ReportConfig& config) {
  if (config.by_task || config.fields) {
    throw Error("cannot make the report",
                fmt::format("--ranks and {} exclude each other", config.by_task ? "--task" : "-f"),
                "leave one out");
  }
  choose_sort_keys(config);
}

void report_by_rank(const trace::Reader& reader, const ReportConfig& config, Output& out) {
  validate_rank_report(config);
  const analysis::Scope scope(reader, config.selection);
  Shown shown{.sums = true};
  const bool has_sampled = config.format == TableFormat::kJson && scope.has_samples();
  rank_table(scope, config, has_sampled, shown).print(config.format, out);
  finish_view(scope, shown, out);
}

void diff_by_rank(const Comparison& traces, const ReportConfig& config, Output& out) {
  validate_rank_report(config);
  ReportConfig renamed = config;
  for (std::string& option : renamed.sort_keys) {
    option = rename_keys(option, {{"total", "mean"}, {"func", "function"}});
  }
  if (renamed.sort_keys.empty()) renamed.sort_keys = {"imbalance,max"};
  const bool has_sampled = config.format == TableFormat::kJson &&
                           (traces.base().has_samples() || traces.other().has_samples());
  Shown in_base{.sums = true}, in_other{.sums = true};
  const RowTable base = rank_table(traces.base(), config, has_sampled, in_base);
  const RowTable other = rank_table(traces.other(), config, has_sampled, in_other);
  traces.print_header(config.format, out);
  diff_tables(base, other, {}, renamed).print(config.format, out);
  traces.finish(in_base, in_other, out);
}

}  // namespace mixtrace::views
