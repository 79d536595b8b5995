#include "probes/async/topic.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "probes/async/async_log.h"
#include "probes/async/wire.h"
#include "trace/tracks.h"
#include "utils/files.h"
#include "utils/text.h"
#include "views/table/joined.h"

namespace mixtrace::views {
namespace {

using analysis::AsyncLog;
using analysis::AsyncOperation;
using analysis::AsyncStatus;
using trace::Nanos;
using Column = RowTable::Column;
using Value = RowTable::Value;

constexpr std::string_view kTables[] = {"operation", "site", "problem", "path", "rank"};
// A view of all tables lists no more single operations than this.
constexpr std::size_t kMostInOverview = 20'000;

std::string status_word(AsyncStatus status) {
  constexpr const char* kWords[] = {"succeeded", "failed",       "cancelled",
                                    "freed",     "never_waited", "unfinished"};
  return kWords[static_cast<std::size_t>(status)];
}

Value text_cell(std::string_view text) { return text.empty() ? Value() : std::string(text); }

Value percent_cell(Nanos part, Nanos whole) {
  return whole == 0 ? Value() : 100.0 * static_cast<double>(part) / static_cast<double>(whole);
}

// "checkpoint (io.c:12)"
std::string place_text(const analysis::AsyncOrigin& origin) {
  if (origin.file.empty()) return std::string(origin.function);
  return fmt::format("{} ({}:{})", origin.function, file_name(origin.file), origin.line);
}

std::vector<Column> site_columns() {
  return {{"operation", "Operation", RowTable::kText},
          {"file", "", RowTable::kText},
          {"line", "", RowTable::kOrdinal},
          {"function", "", RowTable::kText},
          {"place", "Started in", RowTable::kText}};
}

std::vector<Value> site_cells(const AsyncOperation& operation) {
  const analysis::AsyncOrigin& origin = operation.origin;
  return {text_cell(operation.name), text_cell(origin.file), unless_zero(origin.line),
          text_cell(origin.function), text_cell(place_text(origin))};
}

auto site_of(const AsyncOperation& operation) {
  const analysis::AsyncOrigin& origin = operation.origin;
  return std::tuple(operation.name, origin.file, origin.line, origin.function);
}

struct Group {
  const AsyncOperation* first = nullptr;
  std::uint64_t count = 0;
  std::map<AsyncStatus, std::uint64_t> by_status;
  Nanos total = 0, longest = 0, overlap = 0;  // Of those that were seen to end.
  bool knows_overlap = true;
  trace::RankSet ranks;

  void add(const AsyncOperation& operation, std::int32_t rank) {
    if (count++ == 0) first = &operation;
    by_status[operation.status]++;
    if (rank != trace::kNoRank) ranks.add(rank);
    if (!operation.was_seen_to_end()) return;
    total += operation.duration;
    longest = std::max(longest, operation.duration);
    overlap += operation.overlap.value_or(0);
    knows_overlap &= operation.overlap.has_value();
  }

  std::uint64_t with(AsyncStatus status) const {
    const auto found = by_status.find(status);
    return found == by_status.end() ? 0 : found->second;
  }
};

std::vector<Column> sum_columns() {
  return {{"count", "Count"},
          {"total_ns", "Total", RowTable::kDuration},
          {"max_ns", "Longest", RowTable::kDuration},
          {"overlap_ns", "", RowTable::kDuration},
          {"overlap_percent", "Overlap", RowTable::kPercent},
          {"failed", "Failed"},
          {"cancelled", ""},
          {"freed", ""},
          {"never_waited", "Unwaited"},
          {"unfinished", ""}};
}

std::vector<Value> sum_cells(const Group& group) {
  return {group.count,
          group.total,
          group.longest,
          group.knows_overlap ? Value(group.overlap) : Value(),
          group.knows_overlap ? percent_cell(group.overlap, group.total) : Value(),
          group.with(AsyncStatus::kFailed),
          group.with(AsyncStatus::kCancelled),
          group.with(AsyncStatus::kFreed),
          group.with(AsyncStatus::kNeverWaited),
          group.with(AsyncStatus::kUnfinished)};
}

class Tables {
 public:
  Tables(const TopicQuery& query, const AsyncLog& log) : query_(query), log_(log) {}

  TopicTable operations(std::vector<std::string>& notes) const {
    RowTable rows(joined(joined<Column>({{"rank", "Rank", RowTable::kOrdinal},
                                         RowTable::remark({"tid", "", RowTable::kOrdinal}),
                                         {"event_set", "Set", RowTable::kOrdinal},
                                         {"counter", "No.", RowTable::kOrdinal},
                                         {"start_ns", "", RowTable::kTimestamp},
                                         {"end_ns", "", RowTable::kTimestamp},
                                         {"duration_ns", "Duration", RowTable::kDuration},
                                         {"overlap_ns", "", RowTable::kDuration},
                                         {"overlap_percent", "Overlap", RowTable::kPercent},
                                         {"status", "Status", RowTable::kText},
                                         {"ended_by", "", RowTable::kText}},
                                        site_columns()),
                         {{"error", "", RowTable::kText}, {"path", "", RowTable::kPath}}));
    std::size_t count = log_.operations.size();
    if (!query_.only_table && count > kMostInOverview) {
      notes.push_back(fmt::format(
          "only the first {} of {} are listed singly; `report --async --by operation` lists all",
          with_commas(kMostInOverview), count_of(count, "operation")));
      count = kMostInOverview;
    }
    for (std::size_t index = 0; index < count; index++) {
      const AsyncOperation& each = log_.operations[index];
      const Value overlap = each.overlap ? Value(*each.overlap) : Value();
      const Value percent = each.overlap ? percent_cell(*each.overlap, each.duration) : Value();
      const auto if_seen = [&](const Value& value) {
        return each.was_seen_to_end() ? value : Value();
      };
      rows.add(
          joined(joined<Value>({rank_cell(rank_of(each)), query_.scope.stream(each.stream).tid,
                                unless_zero(each.event_set), each.counter, each.start, each.end,
                                if_seen(each.duration), if_seen(overlap), if_seen(percent),
                                status_word(each.status), text_cell(each.ended_by)},
                               site_cells(each)),
                 {text_cell(each.error), path_of(each)}));
    }
    return {"operation", "Operations, by their start", std::move(rows), 10, "duration_ns"};
  }

  TopicTable sites() const {
    RowTable rows(joined(sum_columns(), site_columns()));
    for (const Group& group : longest_first(grouped(site_of))) {
      rows.add(joined(sum_cells(group), site_cells(*group.first)));
    }
    return {"site", "By call site", std::move(rows), 20, "total_ns"};
  }

  TopicTable problems() const {
    RowTable rows(joined(joined<Column>({{"count", "Count"},
                                         RowTable::remark({"ranks", "Ranks", RowTable::kText}),
                                         {"status", "Status", RowTable::kText}},
                                        site_columns()),
                         {{"error", "Error", RowTable::kText}}));
    for (const Group& group : grouped([](const AsyncOperation& each) {
           return std::tuple(each.status, site_of(each), each.error);
         })) {
      const AsyncOperation& first = *group.first;
      if (first.status != AsyncStatus::kFailed && first.status < AsyncStatus::kNeverWaited)
        continue;
      rows.add(joined(
          joined<Value>({group.count, text_cell(group.ranks.text()), status_word(first.status)},
                        site_cells(first)),
          {text_cell(first.error)}));
    }
    return {"problem", "Failed, never waited for or unfinished", std::move(rows), 20, ""};
  }

  TopicTable paths() const {
    RowTable rows(joined(sum_columns(), {{"operation", "Operation", RowTable::kText},
                                         {"path", "Call path", RowTable::kPath}}));
    // Overloads, and the functions of different builds, are shown alike.
    std::map<std::string, std::size_t> numbers;
    std::vector<std::size_t> shown_as;
    shown_as.reserve(log_.paths.size());
    for (const std::vector<trace::FunctionId>& path : log_.paths) {
      shown_as.push_back(
          numbers.try_emplace(path_cell(query_.names, path), numbers.size()).first->second);
    }
    for (const Group& group : longest_first(grouped([&](const AsyncOperation& each) {
           return std::pair(shown_as[each.origin.path], each.name);
         }))) {
      rows.add(joined(sum_cells(group), {text_cell(group.first->name), path_of(*group.first)}));
    }
    return {"path", "By call path", std::move(rows), 10, "total_ns"};
  }

  TopicTable ranks() const {
    RowTable rows(joined({{"rank", "Rank", RowTable::kOrdinal}}, sum_columns()));
    std::map<std::int32_t, Group> groups;
    for (const trace::Rank& rank : query_.scope.metadata().ranks) {
      if (rank.selected) groups[rank.number];
    }
    for (const AsyncOperation& each : log_.operations) {
      groups[rank_of(each)].add(each, trace::kNoRank);
    }
    for (const auto& [rank, group] : groups) rows.add(joined({rank_cell(rank)}, sum_cells(group)));
    return {"rank", "By rank", std::move(rows), query_.is_job() ? 20U : 0U, "total_ns"};
  }

 private:
  std::int32_t rank_of(const AsyncOperation& operation) const {
    return query_.scope.stream(operation.stream).rank;
  }

  Value path_of(const AsyncOperation& operation) const {
    return text_cell(path_cell(query_.names, log_.paths[operation.origin.path]));
  }

  // In the order of their keys.
  template <typename KeyOf>
  std::vector<Group> grouped(const KeyOf& key_of) const {
    std::map<decltype(key_of(log_.operations[0])), Group> by_key;
    for (const AsyncOperation& each : log_.operations)
      by_key[key_of(each)].add(each, rank_of(each));
    std::vector<Group> groups;
    groups.reserve(by_key.size());
    for (auto& [key, group] : by_key) groups.push_back(std::move(group));
    return groups;
  }

  static std::vector<Group> longest_first(std::vector<Group> groups) {
    std::stable_sort(groups.begin(), groups.end(),
                     [](const Group& a, const Group& b) { return a.total > b.total; });
    return groups;
  }

  const TopicQuery& query_;
  const AsyncLog& log_;
};

void add_remarks(const AsyncLog& log, TopicReport& report) {
  const auto warn_of = [&](AsyncStatus status, std::string_view fate) {
    const auto count = std::count_if(log.operations.begin(), log.operations.end(),
                                     [&](const auto& each) { return each.status == status; });
    if (count == 0) return;
    report.warnings.push_back(fmt::format("{} {}; `report --async --by problem` says which",
                                          count_of(count, "asynchronous operation"), fate));
  };
  warn_of(AsyncStatus::kFailed, "failed");
  warn_of(AsyncStatus::kNeverWaited, "had no wait");
  if (log.lacks_records) {
    report.warnings.emplace_back(
        "some records of asynchronous operations are lost, to --max-size or to damage; operations "
        "whose start is lost are missing, and those whose end may be are marked unfinished");
  }
  if (const auto count = std::ranges::count_if(
          log.operations, [](const auto& each) { return each.was_seen_to_end() && !each.overlap; });
      count > 0) {
    report.warnings.push_back(fmt::format(
        "the overlap of {} is left blank, as the MPI calls of that time are not in the trace: they "
        "are damaged, lost to --max-size, or not written yet",
        count_of(count, "operation")));
  }
  if (log.event_sets > 0 && !log.has_used_event_sets) {
    report.notes.push_back(fmt::format(
        "nothing entered the program's {}: HDF5's own connectors finish each H5*_async call before "
        "it returns; HDF5_VOL_CONNECTOR chooses one that does not",
        count_of(log.event_sets, "event set")));
  }
}

TopicReport report(const TopicQuery& query) {
  const AsyncLog log = analysis::read_async_log(query.scope, query.names);
  const Tables tables(query, log);
  TopicReport result;
  if (query.wants("operation")) result.tables.push_back(tables.operations(result.notes));
  if (query.wants("site")) result.tables.push_back(tables.sites());
  if (query.wants("problem")) result.tables.push_back(tables.problems());
  if (query.wants("path")) result.tables.push_back(tables.paths());
  if (query.wants("rank")) result.tables.push_back(tables.ranks());
  add_remarks(log, result);
  return result;
}

void draw(const TopicQuery& query, LaneSink& sink) {
  const AsyncLog log = analysis::read_async_log(query.scope, query.names);
  std::map<LaneSink::Lane, std::map<Nanos, int>> changes;
  for (const AsyncOperation& each : log.operations) {
    std::vector<LaneSink::Detail> details = {
        {"status", status_word(each.status)},
        {"ended_by", text_cell(each.ended_by)},
        {"error", text_cell(each.error)},
        {"event_set", unless_zero(each.event_set)},
        {"counter", each.counter},
        {"overlap_ns", each.was_seen_to_end() && each.overlap ? Value(*each.overlap) : Value()},
        {"started_in", text_cell(place_text(each.origin))}};
    std::erase_if(details, [](const LaneSink::Detail& detail) {
      return std::holds_alternative<std::monostate>(detail.value);
    });
    const std::string name = each.status == AsyncStatus::kSucceeded
                                 ? std::string(each.name)
                                 : fmt::format("{} ({})", each.name, status_word(each.status));
    sink.interval(
        sink.thread_lane(each.stream, each.event_set != 0 ? "Event sets" : "MPI requests"),
        {.name = name, .begin = each.start, .end = each.end, .details = details});
    std::map<Nanos, int>& steps =
        changes[sink.counter_lane(each.stream, "Operations under way", LaneSink::Unit::kNone)];
    steps[each.start]++;
    steps[each.end]--;
  }
  for (const auto& [lane, steps] : changes) {
    int level = 0;
    for (const auto& [time, step] : steps) sink.sample(lane, time, level += step);
  }
}

bool is_in(const trace::Reader& reader) { return reader.has_track(protocol::kAsyncTrack); }

}  // namespace

const Topic kAsyncTopic{
    .name = "async",
    .help = "Show HDF5 event sets and MPI requests; needs --track=async",
    .title = "Asynchronous operations",
    .about =
        "Operations in HDF5 event sets and MPI requests, from their start to the wait that "
        "ends them. Overlap is the share of that time in which the thread was not waiting.",
    .key = '4',
    .tables = kTables,
    .how_to_record = "record with --track=async",
    .is_in = is_in,
    .report = report,
    .draw = draw};

}  // namespace mixtrace::views
