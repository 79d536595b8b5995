#include "probes/mpi/topic.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <tuple>

#include "analysis/waits/selected_calls.h"
#include "analysis/waits/waits.h"
#include "utils/text.h"
#include "views/common/format.h"
#include "views/common/mpi_words.h"

namespace mixtrace::views {
namespace {

using analysis::MessageLog;
using analysis::RankLog;
using analysis::WaitReport;
using trace::Nanos;
using trace::RankSet;
using trace::mpi::Lack;
using trace::mpi::Operation;
using trace::mpi::Role;

constexpr std::size_t kRowsInText = 20;

struct Sum {
  std::uint64_t count = 0, bytes = 0;

  void add(const Operation& operation) {
    count++;
    bytes += operation.bytes;
  }
};

bool is_chosen(const RankSet& ranks, std::int32_t rank) {
  return ranks.empty() || ranks.contains(rank);
}

// Programs get a number in any case.
RowTable::Value rank_value(std::int32_t rank, TableFormat format) {
  if (rank >= 0 || format != TableFormat::kText) return std::max(rank, -1);
  return std::string(rank == protocol::kMpiAnySource ? "any" : "outside");
}

void check_ranks(const MessageLog& messages, const RankSet& ranks) {
  RankSet present;
  for (const RankLog& log : messages.logs) present.add(log.summary.rank);
  if (ranks.empty() || present.empty() || ranks.without(present).size() < ranks.size()) return;
  throw Error("cannot use --rank " + ranks.text(),
              "the trace has MPI calls of " + present.in_words(), "choose among those");
}

using Subject = analysis::SelectedCalls::Subject;

// The MPI calls of one trace, and what the options choose of them.
struct Source {
  Source(const TopicQuery& query, Subject subject)
      : scope(query.scope),
        ranks(query.config.ranks),
        messages(analysis::read_messages(scope.reader(), scope.team())),
        selected(scope, messages) {
    check_ranks(messages, ranks);
    if (std::optional<Error> error = refuse_selection(scope, selected, subject))
      throw Error(*error);
  }

  const analysis::Scope& scope;
  const RankSet& ranks;
  const MessageLog messages;
  const analysis::SelectedCalls selected;
};

// A report without tables, which says what the trace lacks.
TopicReport start_report(const Source& source, Subject subject) {
  if (source.messages.logs.empty()) {
    return {.warnings = {"the trace holds no MPI calls: the program did not get through MPI_Init, "
                         "has MPI linked in "
                         "statically, or was recorded with --no-mpi"}};
  }
  TopicReport report{.warnings = message_gaps(source.messages)};
  if (const std::string gap = selection_gap(source.scope); !gap.empty())
    report.notes.push_back(gap);
  if (subject != Subject::kWaits) return report;
  if (const std::string gap = clock_gap(source.messages); !gap.empty())
    report.warnings.push_back(gap);
  if (source.scope.metadata().start.estimated_returns) {
    report.notes.emplace_back(
        "exit times are estimates (-e): the waits are measured, but up to half of a function's "
        "time is blamed on its caller");
  }
  return report;
}

// `wanted` is Lack::kNoPartner or Lack::kUnderWay.
RowTable unmatched_table(const Source& source, Lack wanted, TableFormat format) {
  const MessageLog& messages = source.messages;
  const RankSet& ranks = source.ranks;
  const bool is_final = wanted == Lack::kNoPartner;
  std::map<std::tuple<std::int32_t, std::string, Role, std::int32_t, std::int32_t>, Sum> groups;
  for (const auto& [ref, lack] : messages.matching.unmatched) {
    const Operation& operation = operation_at(messages.logs, ref);
    const std::int32_t rank = messages.logs[ref.log].summary.rank;
    if (lack != wanted || operation.is_clock_sync() || !source.selected.has_unmatched(ref) ||
        !(is_chosen(ranks, rank) || ranks.contains(operation.peer))) {
      continue;
    }
    const std::string function = trace::mpi::function_name({operation.function, operation.form});
    groups[{rank, function, operation.role, operation.peer, operation.tag}].add(operation);
  }
  RowTable table({{"rank", "Rank", RowTable::kOrdinal},
                  {"peer", "Peer", RowTable::kOrdinal},
                  {"tag", "Tag", RowTable::kOrdinal},
                  {"count", "Count"},
                  {"bytes", "Bytes"},
                  {"function", "Call", RowTable::kText},
                  {"state", is_final ? "Problem" : "State", RowTable::kText}});
  for (const auto& [key, group] : groups) {
    const auto& [rank, function, role, peer, tag] = key;
    const bool sends = role == Role::kSend;
    table.add({rank, rank_value(peer, format),
               tag == protocol::kMpiAnyTag && format == TableFormat::kText
                   ? RowTable::Value(std::string("any"))
                   : tag,
               group.count, sends ? group.bytes : RowTable::Value(), function,
               fmt::format("{} {}", is_final ? "never" : "not yet", sends ? "received" : "sent")});
  }
  return table;
}

RowTable traffic_table(const Source& source, TableFormat format) {
  RowTable table({{"from", "From", RowTable::kOrdinal},
                  {"to", "To", RowTable::kOrdinal},
                  {"count", "Messages"},
                  {"bytes", "Bytes"},
                  {"unmatched_sends"},
                  {"unmatched_receives"}});
  for (const analysis::Traffic& row : analysis::sum_traffic(source.messages, source.selected)) {
    if (!is_chosen(source.ranks, row.from) && !is_chosen(source.ranks, row.to)) continue;
    if (row.count == 0 && format == TableFormat::kText) continue;
    table.add({rank_value(row.from, format), rank_value(row.to, format), row.count, row.bytes,
               row.unmatched_sends, row.unmatched_receives});
  }
  return table;
}

RowTable collective_table(const Source& source) {
  std::map<std::pair<std::uint8_t, protocol::MpiForm>, Sum> sums;
  const std::vector<RankLog>& logs = source.messages.logs;
  for (std::uint32_t log = 0; log < logs.size(); log++) {
    if (!is_chosen(source.ranks, logs[log].summary.rank)) continue;
    for (std::uint32_t index = 0; index < logs[log].operations.size(); index++) {
      const Operation& operation = logs[log].operations[index];
      if (operation.role == Role::kCollective && source.selected.has_operation({log, index})) {
        sums[{operation.function, operation.form}].add(operation);
      }
    }
  }
  RowTable table(
      {{"calls", "Calls"}, {"bytes", "Bytes"}, {"function", "Function", RowTable::kText}});
  for (const auto& [key, sum] : sums) {
    table.add({sum.count, sum.bytes, trace::mpi::function_name({key.first, key.second})});
  }
  return table;
}

TopicReport report_messages(const TopicQuery& query) {
  const Source source(query, Subject::kMessages);
  const TableFormat format = query.config.format;
  TopicReport report = start_report(source, Subject::kMessages);
  if (query.wants("pair")) {
    report.tables.push_back(
        {.name = "pair", .rows = traffic_table(source, format), .gauge = "bytes"});
  }
  if (query.wants("collective"))
    report.tables.push_back({"collective", "Collectives", collective_table(source)});
  if (query.config.is_diff && !query.only_table) return report;
  if (query.wants("unmatched")) {
    report.tables.push_back(
        {"unmatched", "Unmatched messages", unmatched_table(source, Lack::kNoPartner, format)});
  }
  if (query.wants("pending")) {
    report.tables.push_back({"pending", "Under way where the trace ends",
                             unmatched_table(source, Lack::kUnderWay, format)});
  }
  return report;
}

// All rows. The first table has no title, and is printed even if it is empty.
void summarise_messages(TopicReport& report, bool /*is_diff*/, Output& out) {
  for (const TopicTable& table : report.tables) {
    if (!table.title.empty() && table.rows.empty()) continue;
    if (!table.title.empty()) out.write("\n" + table.title + "\n");
    table.rows.print(TableFormat::kText, out);
  }
}

WaitReport find_waits(const Source& source) {
  WaitReport report = analysis::report_waits(source.scope, source.messages, source.selected);
  const auto is_left_out = [&](const auto& row) { return !is_chosen(source.ranks, row.rank); };
  std::erase_if(report.rows, is_left_out);
  std::erase_if(report.path, is_left_out);
  return report;
}

// To the digits that a table shows.
std::string rounded(Nanos time) {
  const Nanos unit = time >= 1'000'000'000 ? 1'000'000 : time >= 1'000'000 ? 1000 : 1;
  return duration_words(time - time % unit);
}

// Each row has its time and share, and then what describe(row) gives. Shares are not compared.
template <typename Row, typename Describe>
RowTable table_of_times(const TopicQuery& query, const std::vector<Row>& rows,
                        std::vector<RowTable::Column> columns, const Describe& describe) {
  Nanos total = 0;
  for (const Row& row : rows) total += row.time;
  columns.insert(columns.begin(),
                 {{"time_ns", "Time", RowTable::kDuration},
                  {"share_percent", query.config.is_diff ? "" : "Share", RowTable::kPercent}});
  RowTable table(std::move(columns));
  for (const Row& row : rows) {
    std::vector<RowTable::Value> values = describe(row);
    values.insert(values.begin(),
                  {row.time, 100.0 * static_cast<double>(row.time) / static_cast<double>(total)});
    table.add(std::move(values));
  }
  return table;
}

// One table, so the critical path is rows of a kind of its own, with no waiting.
RowTable wait_table(const WaitReport& report) {
  const std::vector<std::string>& names = report.names;
  RowTable table({{"rank", "Rank", RowTable::kOrdinal},
                  {"function", "Function", RowTable::kText},
                  {"caller", "Caller", RowTable::kText},
                  {"kind", "Kind", RowTable::kText},
                  {"wait_ns", "Waiting", RowTable::kDuration},
                  {"cause_rank", "For rank", RowTable::kOrdinal},
                  {"cause_function", "Which was in", RowTable::kText},
                  {"path_ns", "On path", RowTable::kDuration}});
  for (const WaitReport::Row& row : report.rows) {
    table.add({row.rank, names[row.function], names[row.caller], wait_kind_name(row.kind), row.time,
               row.cause_rank, names[row.cause_function], 0});
  }
  for (const WaitReport::PathRow& row : report.path) {
    table.add({row.rank, names[row.function], std::string(), std::string("critical_path"), 0,
               row.rank, names[row.function], row.time});
  }
  return table;
}

TopicReport report_waits(const TopicQuery& query) {
  using Values = std::vector<RowTable::Value>;
  const Source source(query, Subject::kWaits);
  const WaitReport waits = find_waits(source);
  const std::vector<std::string>& names = waits.names;
  TopicReport report = start_report(source, Subject::kWaits);
  report.shown.sampling = waits.sampling;
  if (query.only_table == "all")
    report.tables.push_back({.name = "all", .rows = wait_table(waits), .gauge = "wait_ns"});
  if (query.wants("wait")) {
    const std::vector<RowTable::Column> columns{
        {"rank", "Rank", RowTable::kOrdinal},
        {"kind", "Kind", RowTable::kText},
        {"where", "Where", RowTable::kText},
        {"cause_rank", "For rank", RowTable::kOrdinal},
        {"cause_function", "Which was in", RowTable::kText}};
    const auto describe = [&](const WaitReport::Row& row) {
      return Values{row.rank, wait_kind_name(row.kind),
                    names[row.function] + " in " + names[row.caller], row.cause_rank,
                    names[row.cause_function]};
    };
    report.tables.push_back(
        {"wait", "Waiting", table_of_times(query, waits.rows, columns, describe)});
  }
  const auto by_function = [&](const std::vector<WaitReport::PathRow>& rows) {
    return table_of_times(
        query, rows,
        {{"rank", "Rank", RowTable::kOrdinal}, {"function", "Function", RowTable::kText}},
        [&](const WaitReport::PathRow& row) {
          return Values{row.rank, names[row.function]};
        });
  };
  if (query.wants("cause"))
    report.tables.push_back({"cause", "By cause", by_function(sum_by_cause(waits))});
  if (query.wants("path"))
    report.tables.push_back({"path", "Critical path", by_function(waits.path)});
  return report;
}

// The total, and the rows that have at least a thousandth of it.
void print_longest(RowTable& table, Output& out) {
  const std::size_t count = table.rows().size();
  const auto time_of = [&](std::size_t row) { return std::get<Nanos>(table.rows()[row].front()); };
  Nanos total = 0;
  for (std::size_t row = 0; row < count; row++) total += time_of(row);
  out.write(fmt::format(": {}\n", total == 0 ? "none" : rounded(total)));
  if (total == 0) return;
  std::size_t shown = 0;
  Nanos rest = total;
  while (shown < std::min(count, kRowsInText) && time_of(shown) >= total / 1000)
    rest -= time_of(shown++);
  table.keep_first(shown);
  table.print(TableFormat::kText, out);
  if (shown == count) return;
  out.write(fmt::format("  and {} in {}, which --format=csv lists\n", rounded(rest),
                        count_of(count - shown, "smaller row")));
}

void print_greatest_changes(RowTable& changes, Output& out) {
  const std::size_t count = changes.rows().size();
  out.write(count == 0 ? ": none\n" : "\n");
  changes.keep_first(kRowsInText);
  if (count > 0) changes.print(TableFormat::kText, out);
  if (count <= kRowsInText) return;
  out.write(fmt::format("  and {}, which --format=csv lists\n",
                        count_of(count - kRowsInText, "smaller change")));
}

void summarise_waits(TopicReport& report, bool is_diff, Output& out) {
  for (TopicTable& table : report.tables) {
    if (!is_diff && table.name == "cause" && table.rows.empty()) continue;
    out.write((&table == &report.tables.front() ? "" : "\n") + table.title);
    (is_diff ? print_greatest_changes : print_longest)(table.rows, out);
  }
}

constexpr std::string_view kMessageTables[] = {"pair", "collective", "unmatched", "pending"};
constexpr std::string_view kWaitTables[] = {"all", "wait", "cause", "path"};

}  // namespace

const Topic kMessagesTopic{.name = "messages",
                           .help = "Show the MPI messages between ranks",
                           .tables = kMessageTables,
                           .shares_work = true,
                           .needs_all_ranks = true,
                           .report = report_messages,
                           .summarise = summarise_messages};

const Topic kWaitsTopic{.name = "waits",
                        .help = "Show where MPI ranks waited, and for what",
                        .title = "WAITS",
                        .about = "who waited in MPI, and for whom",
                        .key = 'W',
                        .tables = kWaitTables,
                        .shares_work = true,
                        .needs_all_ranks = true,
                        .report = report_waits,
                        .summarise = summarise_waits};

}  // namespace mixtrace::views
