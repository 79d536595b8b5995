#include "probes/regions/topic.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <memory>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "probes/regions/region_log.h"
#include "probes/regions/steps.h"
#include "utils/files.h"
#include "utils/text.h"
#include "views/common/format.h"
#include "views/table/joined.h"

namespace mixtrace::views {
namespace {

namespace regions = protocol::regions;
using analysis::Annotation;
using analysis::AnnotationSite;
using analysis::CounterSums;
using analysis::RegionLog;
using analysis::RegionSums;
using trace::Nanos;
using Columns = std::vector<RowTable::Column>;
using Value = RowTable::Value;
using Values = std::vector<Value>;

constexpr std::string_view kTables[] = {"name", "step", "counter", "rank", "rank-counter", "path"};
constexpr std::size_t kMostWarnings = 20, kSlowestSteps = 5;

// Sites that share a row.
struct Group {
  const AnnotationSite* first = nullptr;  // The one that weighs most, which gives the place.
  RegionSums sums;
  std::map<std::int32_t, Nanos> by_rank;
};

auto weight_of(const RegionSums& sums) {
  return std::tuple(sums.total + sums.unfinished_time, sums.count + sums.unfinished);
}

// Heaviest first. Sites for which `key_of` differs stay apart, as do names and kinds.
template <typename Keep, typename KeyOf>
std::vector<Group> group_sites(const RegionLog& log, const Keep& keep, const KeyOf& key_of) {
  using Key = std::tuple<std::string_view, regions::Kind, decltype(key_of(log.sites.front()))>;
  std::map<Key, Group> by_key;
  for (const AnnotationSite& site : log.sites) {
    if (!keep(site)) continue;
    Group& group = by_key[{site.name, site.kind, key_of(site)}];
    if (!group.first || weight_of(site.sums) > weight_of(group.first->sums)) group.first = &site;
    group.sums += site.sums;
    if (site.rank != trace::kNoRank) group.by_rank[site.rank] += site.sums.total;
  }
  std::vector<Group> groups;
  groups.reserve(by_key.size());
  for (auto& [key, group] : by_key) groups.push_back(std::move(group));
  std::stable_sort(groups.begin(), groups.end(), [](const Group& a, const Group& b) {
    return weight_of(a.sums) > weight_of(b.sums);
  });
  return groups;
}

bool has_row(const AnnotationSite& site) { return site.kind != regions::kStrayEnd; }

Columns place_columns(bool is_remark = true) {
  return {{"file", "File", RowTable::kFile, is_remark},
          {"line", "Line", RowTable::kOrdinal, is_remark}};
}
Values place_values(const std::string& file, std::uint32_t line) {
  return {file, unless_zero(line)};
}

// With `is_brief`, people see less of them, to leave room for more.
Columns sum_columns(bool is_brief) {
  return {{"name", "Name", RowTable::kText},
          {"kind", is_brief ? "" : "Kind", RowTable::kText},
          {"count", "Count"},
          {"total_ns", "Total", RowTable::kDuration},
          {"mean_ns", "Mean", RowTable::kDuration},
          {"min_ns", "", RowTable::kDuration},
          {"max_ns", is_brief ? "" : "Longest", RowTable::kDuration},
          {"unfinished", "Open"},
          {"unfinished_ns", "Open for", RowTable::kDuration}};
}

Values sum_values(const Group& group) {
  constexpr const char* kKinds[] = {"region", "step", "mark"};
  const RegionSums& sums = group.sums;
  const bool has_times = group.first->kind != regions::kMark && sums.count > 0;
  const auto time = [&](Nanos nanos) { return has_times ? Value(nanos) : Value(); };
  return {group.first->name,
          std::string(kKinds[group.first->kind]),
          sums.count,
          sums.total,
          time(sums.sum / std::max<std::uint64_t>(sums.count, 1)),
          time(sums.min),
          time(sums.max),
          unless_zero(sums.unfinished),
          sums.unfinished != 0 ? Value(sums.unfinished_time) : Value()};
}

TopicTable by_name(const RegionLog& log) {
  RowTable rows(sum_columns(false) +
                Columns{{"ranks"},
                        {"rank_max_ns", "Rank max", RowTable::kDuration},
                        RowTable::remark({"slowest_rank", "In rank", RowTable::kOrdinal})} +
                place_columns());
  for (const Group& group : group_sites(log, has_row, [](const auto&) { return 0; })) {
    const auto slowest = std::max_element(group.by_rank.begin(), group.by_rank.end(),
                                          [](auto& a, auto& b) { return a.second < b.second; });
    Values ranks{unless_zero(group.by_rank.size()), {}, {}};
    if (slowest != group.by_rank.end() && slowest->second > 0) {
      ranks = {ranks[0], slowest->second, slowest->first};
    }
    rows.add(sum_values(group) + ranks + place_values(group.first->file, group.first->line));
  }
  return {"name", "Regions and marks", std::move(rows), 40, "total_ns"};
}

TopicTable by_rank(const RegionLog& log) {
  std::vector<Group> groups = group_sites(log, has_row, [](const auto& site) { return site.rank; });
  // The ranks of a name go together, and the names as heavy as their heaviest rank.
  std::map<std::pair<std::string_view, regions::Kind>, std::size_t> places;
  const auto place_of = [&](const Group& group) {
    const AnnotationSite& site = *group.first;
    return std::pair(places.try_emplace({site.name, site.kind}, places.size()).first->second,
                     site.rank);
  };
  for (const Group& group : groups) place_of(group);
  std::sort(groups.begin(), groups.end(),
            [&](const Group& a, const Group& b) { return place_of(a) < place_of(b); });
  RowTable rows(Columns{{"rank", "Rank", RowTable::kOrdinal}} + sum_columns(false) +
                place_columns());
  for (const Group& group : groups) {
    rows.add(Values{rank_cell(group.first->rank)} + sum_values(group) +
             place_values(group.first->file, group.first->line));
  }
  return {"rank", "By rank", std::move(rows), 0, "total_ns"};
}

TopicTable by_path(const RegionLog& log, analysis::FunctionNames& names) {
  RowTable rows(sum_columns(true) + place_columns(/*is_remark=*/false) +
                Columns{{"path", "Call path", RowTable::kPath}});
  const auto key_of = [&](const AnnotationSite& site) {
    return std::tuple(site.file, site.line, path_cell(names, site.path));
  };
  for (const Group& group : group_sites(log, has_row, key_of)) {
    rows.add(sum_values(group) + place_values(group.first->file, group.first->line) +
             Values{path_cell(names, group.first->path)});
  }
  return {"path", "By call path", std::move(rows), 0, "total_ns"};
}

Values step_values(const analysis::StepRow& step) {
  const double ratio = static_cast<double>(step.max) / static_cast<double>(step.median);
  return {std::string(step.name),
          step.number,
          step.count,
          step.max,
          ratio,
          std::string(step.cause),
          unless_zero(step.cause_excess),
          rank_cell(step.cause_rank),
          step.mean,
          step.min,
          rank_cell(step.slowest_rank),
          unless_zero(step.unfinished),
          step.start};
}

// Keeps their order. Of equally long steps, the earlier stay.
void keep_longest(std::vector<analysis::StepRow>& steps, std::size_t most) {
  if (steps.size() <= most) return;
  const auto place = [](const analysis::StepRow& step) {
    return std::pair(step.name, step.number);
  };
  std::ranges::stable_sort(steps, std::greater(), &analysis::StepRow::max);
  steps.resize(most);
  std::ranges::sort(steps, {}, place);
}

TopicTable by_step(const std::shared_ptr<analysis::StepCollector>& steps, std::size_t most) {
  std::vector<analysis::StepRow> longest;
  std::size_t count = 0;
  Nanos enough = 0;  // A shorter step cannot be among the longest.
  bool has_parts = false;
  steps->for_each_row([&](const analysis::StepRow& step) {
    count++;
    has_parts |= step.min != step.max;
    if (step.max < enough) return;
    longest.push_back(step);
    if (longest.size() / 2 < most) return;
    keep_longest(longest, most);
    enough = std::ranges::min(longest, {}, &analysis::StepRow::max).max + 1;
  });
  keep_longest(longest, most);
  RowTable rows({{"name", "Name", RowTable::kText},
                 {"step", "Step", RowTable::kOrdinal},
                 {"count"},
                 {"total_ns", "Time", RowTable::kDuration},
                 {"times_median", "x median"},
                 RowTable::remark({"cause", "Slow part", RowTable::kText}),
                 {"cause_ns", "Slower by", RowTable::kDuration},
                 RowTable::remark({"cause_rank", "On rank", RowTable::kOrdinal}),
                 {"mean_ns", "", RowTable::kDuration},
                 {"min_ns", has_parts ? "Fastest" : "", RowTable::kDuration},
                 RowTable::remark({"slowest_rank", "Slowest rank", RowTable::kOrdinal}),
                 {"unfinished", "Open"},
                 {"start_ns", "Starts at", RowTable::kTimestamp}});
  for (const analysis::StepRow& step : longest) rows.add(step_values(step));
  return {.name = "step",
          .title = "Steps",
          .rows = std::move(rows),
          .rows_in_summary = kSlowestSteps,
          .gauge = "total_ns",
          .is_sequence = true,
          .rows_left_out = count - longest.size(),
          .all_rows = [steps](const auto& visit) {
            steps->for_each_row([&](const analysis::StepRow& step) { visit(step_values(step)); });
          }};
}

// Each process has a counter of its own, so their last values add up.
TopicTable by_counter(const RegionLog& log, bool splits_ranks) {
  std::map<std::pair<std::string_view, std::int32_t>, std::pair<CounterSums, std::uint64_t>> groups;
  for (const CounterSums& counter : log.counters) {
    auto& [sums, processes] = groups[{counter.name, splits_ranks ? counter.rank : 0}];
    if (processes++ == 0) {
      sums = counter;
      continue;
    }
    sums.updates += counter.updates;
    sums.last += counter.last;
    sums.least = std::fmin(sums.least, counter.least);
    sums.greatest = std::fmax(sums.greatest, counter.greatest);
  }
  const bool adds_up =
      std::any_of(groups.begin(), groups.end(), [](auto& each) { return each.second.second > 1; });
  RowTable rows(Columns(splits_ranks ? 1 : 0, {"rank", "Rank", RowTable::kOrdinal}) +
                Columns{{"name", "Name", RowTable::kText},
                        {"count", "Updates"},
                        {"processes", adds_up ? "Processes" : ""},
                        {"last", adds_up ? "Sum of last" : "Last", RowTable::kReal},
                        {"min", "Least", RowTable::kReal},
                        {"max", "Greatest", RowTable::kReal}} +
                place_columns());
  for (const auto& [key, group] : groups) {
    const auto& [sums, processes] = group;
    rows.add(Values(splits_ranks ? 1 : 0, rank_cell(sums.rank)) +
             Values{sums.name, sums.updates, processes, sums.last, sums.least, sums.greatest} +
             place_values(sums.file, sums.line));
  }
  if (splits_ranks) return {"rank-counter", "Counters by rank", std::move(rows), 0, ""};
  return {"counter", "Counters", std::move(rows), 40, ""};
}

std::string describe_place(const Group& group) {
  const AnnotationSite& site = *group.first;
  trace::RankSet ranks;
  for (const auto& [rank, time] : group.by_rank) ranks.add(rank);
  return (site.file.empty() ? "" : fmt::format(" at {}:{}", file_name(site.file), site.line)) +
         (ranks.empty() ? "" : " in " + ranks.in_words());
}

std::vector<std::string> list_imbalances(const RegionLog& log) {
  const auto is_unbalanced = [](const AnnotationSite& site) {
    return site.kind == regions::kStrayEnd || site.sums.unfinished > 0;
  };
  const auto place_of = [](const AnnotationSite& site) { return std::pair(site.file, site.line); };
  std::vector<std::string> warnings;
  const std::vector<Group> groups = group_sites(log, is_unbalanced, place_of);
  for (const Group& group : std::span(groups).first(std::min(groups.size(), kMostWarnings))) {
    const bool is_stray = group.first->kind == regions::kStrayEnd;
    const std::uint64_t count = is_stray ? group.sums.count : group.sums.unfinished;
    warnings.push_back(fmt::format(
        "unbalanced region \"{}\": {} {}{}, {}", group.first->name, is_stray ? "ended" : "begun",
        count == 1 ? "once" : with_commas(count) + " times", describe_place(group),
        is_stray ? "with none open; check that its begin has the same name"
                 : "and not ended when the trace ends; its count and total leave that out"));
    if (group.sums.forgotten == 0) continue;
    warnings.back() +=
        fmt::format(" (a thread follows at most {} open regions)", with_commas(regions::kMostOpen));
  }
  if (groups.size() > kMostWarnings) {
    warnings.push_back("and " + count_of(groups.size() - kMostWarnings, "more unbalanced region"));
  }
  return warnings;
}

// Takes from the log what would not be true of the selection.
std::optional<Error> refuse_sums(const TopicQuery& query, RegionLog& log) {
  const analysis::Scope& scope = query.scope;
  const bool wants_sites = query.wants("name") || query.wants("rank") || query.wants("path");
  const bool wants_counters = query.wants("counter") || query.wants("rank-counter");
  const bool is_lossy = scope.has_range() && log.lacks_records;
  const bool lacks_sites = wants_sites && (log.lacks_regions_in_range || is_lossy);
  const bool lacks_values = wants_counters && (log.lacks_values_in_range || is_lossy);
  const bool lacks_callers = wants_counters && scope.selects_by_callers() && !log.counters.empty();
  if (lacks_sites) log.sites.clear();
  if (lacks_values || lacks_callers) log.counters.clear();
  if (lacks_sites || lacks_values) {
    return Error(fmt::format("cannot sum {} under -r", !lacks_sites ? "counters"
                                                       : lacks_values || lacks_callers
                                                           ? "regions and counters"
                                                           : "regions"),
                 is_lossy ? "some of their records are lost, to --max-size or to damage"
                 : scope.metadata().start.time_filter > 0
                     ? "the recording's -t has kept the shortest only in sums for the whole run"
                     : "--tid leaves out some of their values",
                 "use --by step, which has every step, or record without -t and --max-size");
  }
  if (!lacks_callers) return std::nullopt;
  return Error("cannot show counters under -F or -N",
               "a counter belongs to its process, and not to a function",
               "leave those options out, or choose a part of the run with -r");
}

TopicReport report(const TopicQuery& query) {
  const auto steps = std::make_shared<analysis::StepCollector>(query.scope);
  RegionLog log = analysis::read_annotations(query.scope, [&](analysis::Annotations& annotations) {
    if (query.wants("step")) steps->add(annotations);
  });
  TopicReport report{.warnings = list_imbalances(log)};
  report.refusal = refuse_sums(query, log);
  // Outside a job a table by rank would repeat another, so it comes only if asked for.
  const bool has_ranks = query.is_job() || query.only_table;
  if (query.wants("name")) report.tables.push_back(by_name(log));
  if (query.wants("step"))
    report.tables.push_back(by_step(steps, std::max(query.most_in_sequence, kSlowestSteps)));
  if (query.wants("counter")) report.tables.push_back(by_counter(log, false));
  if (query.wants("rank") && has_ranks) report.tables.push_back(by_rank(log));
  if (query.wants("rank-counter") && has_ranks) report.tables.push_back(by_counter(log, true));
  if (query.wants("path")) report.tables.push_back(by_path(log, query.names));

  if (log.lacks_records && query.wants("step")) {
    report.warnings.emplace_back(
        "the table of steps lacks those whose records are lost; sums of the whole run count them");
  }
  return report;
}

void draw(const TopicQuery& query, LaneSink& sink) {
  analysis::read_annotations(query.scope, [&](analysis::Annotations& annotations) {
    annotations.for_each([&](const Annotation& each) {
      if (each.kind == regions::kCounter) {
        sink.sample(sink.counter_lane(each.stream, each.name, LaneSink::Unit::kNone), each.begin,
                    each.value);
        return;
      }
      const LaneSink::Detail details[] = {
          {"step", each.kind == regions::kStep ? Value(each.step) : Value()},
          {"source", each.file.empty() ? Value() : fmt::format("{}:{}", each.file, each.line)},
          {"exit", each.is_unfinished ? Value(std::string("unfinished")) : Value()}};
      const LaneSink::Lane lane = sink.thread_lane(each.stream, "regions");
      if (each.is_interval()) {
        sink.interval(lane, {each.name, each.begin, each.end, 0, details});
      } else {
        sink.instant(lane, each.name, each.begin, details);
      }
    });
  });
}

std::string list_times(const TopicQuery& query, const std::function<void(const TimingLine&)>& add) {
  std::uint64_t recorded = 0, counted = 0;
  const auto list = [&](const analysis::Annotation& each) {
    const Nanos duration = each.end - each.begin;
    if (each.is_interval() && !each.is_unfinished) recorded++;
    if (each.kind == regions::kRegion && !each.is_unfinished &&
        duration < query.scope.min_duration())
      return;
    TimingLine line{each.stream, each.begin, std::nullopt, each.name, each.file, each.line};
    if (each.kind == regions::kStep)
      std::tie(line.label, line.number) = std::pair("step", each.step);
    if (each.kind == regions::kCounter)
      std::tie(line.label, line.number) = std::pair("value", each.value);
    add(line);
    if (!each.is_interval()) return;
    const std::string name = std::string(each.name) + (each.is_unfinished ? " (unfinished)" : "");
    line.time = each.end;
    line.duration = duration;
    line.name = name;
    add(line);
  };
  const RegionLog log = analysis::read_annotations(
      query.scope, [&](analysis::Annotations& all) { all.for_each(list); });
  for (const analysis::AnnotationSite& site : log.sites) {
    if (site.kind <= regions::kStep) counted += site.sums.count;
  }
  if (counted <= recorded) return {};
  return fmt::format("left out: {} too short for -t, or lost; `report --regions` counts them",
                     count_of(counted - recorded, "region"));
}

}  // namespace

const Topic kRegionsTopic{
    .name = "regions",
    .help = "Show the regions, steps, marks and counters that the program named",
    .title = "Regions",
    .about = "The intervals, steps, marks and counters that the program has named.",
    .key = '1',
    .tables = kTables,
    .how_to_record = "annotate the program with mixtrace.h, or with the Python package",
    .is_in = analysis::has_annotations,
    .report = report,
    .draw = draw,
    .list_times = list_times};

}  // namespace mixtrace::views
