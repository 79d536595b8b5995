#include "views/text/mpi_reports.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <tuple>

#include "analysis/mpi/waits.h"
#include "utils/log.h"
#include "utils/text.h"
#include "views/text/caveats.h"
#include "views/text/format.h"
#include "views/text/row_table.h"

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

void warn_of_gaps(const MessageLog& messages) {
  if (messages.logs.empty()) {
    return log::warn(
        "the trace holds no MPI calls: the program did not get through MPI_Init, has MPI linked in "
        "statically, or was recorded with --no-mpi");
  }
  for (const std::string& gap : message_gaps(messages)) log::warn(gap);
}

void print_unmatched(const MessageLog& messages, const RankSet& ranks, Output& out) {
  std::map<std::tuple<std::int32_t, std::string, Role, std::int32_t, std::int32_t>, Sum> groups;
  for (const auto& [ref, lack] : messages.matching.unmatched) {
    const Operation& operation = operation_at(messages.logs, ref);
    const std::int32_t rank = messages.logs[ref.log].summary.rank;
    if (lack != Lack::kNoPartner || operation.is_clock_sync() ||
        !(is_chosen(ranks, rank) || ranks.contains(operation.peer))) {
      continue;
    }
    const std::string function = trace::mpi::function_name({operation.function, operation.form});
    groups[{rank, function, operation.role, operation.peer, operation.tag}].add(operation);
  }
  if (groups.empty()) return;
  RowTable table({{"", "Rank"},
                  {"", "Peer"},
                  {"", "Tag"},
                  {"", "Count"},
                  {"", "Bytes"},
                  {"", "Call", RowTable::kText},
                  {"", "Problem", RowTable::kText}});
  for (const auto& [key, group] : groups) {
    const auto& [rank, function, role, peer, tag] = key;
    const bool sends = role == Role::kSend;
    table.add({rank, rank_value(peer, TableFormat::kText),
               tag == protocol::kMpiAnyTag ? RowTable::Value(std::string("any")) : tag, group.count,
               sends ? group.bytes : RowTable::Value(), function,
               std::string(sends ? "never received" : "never sent")});
  }
  out.write("\nUnmatched messages\n");
  table.print(TableFormat::kText, out);
}

void print_collectives(const MessageLog& messages, const RankSet& ranks, Output& out) {
  std::map<std::pair<std::uint8_t, protocol::MpiForm>, Sum> sums;
  for (const RankLog& log : messages.logs) {
    if (!is_chosen(ranks, log.summary.rank)) continue;
    for (const Operation& operation : log.operations) {
      if (operation.role == Role::kCollective) {
        sums[{operation.function, operation.form}].add(operation);
      }
    }
  }
  if (sums.empty()) return;
  RowTable table({{"", "Calls"}, {"", "Bytes"}, {"", "Function", RowTable::kText}});
  for (const auto& [key, sum] : sums) {
    table.add({sum.count, sum.bytes, trace::mpi::function_name({key.first, key.second})});
  }
  out.write("\nCollectives\n");
  table.print(TableFormat::kText, out);
}

// To the digits that a table shows.
std::string rounded(Nanos time) {
  const Nanos unit = time >= 1'000'000'000 ? 1'000'000 : time >= 1'000'000 ? 1000 : 1;
  return duration_words(time - time % unit);
}

template <typename Row>
Nanos total_of(const std::vector<Row>& rows, std::size_t first = 0) {
  Nanos total = 0;
  for (std::size_t index = first; index < rows.size(); index++) total += rows[index].time;
  return total;
}

// The longest rows, each with its time and share and then what describe(row) gives.
template <typename Row, typename Describe>
void print_longest(const std::string& title, const std::vector<Row>& rows,
                   std::vector<RowTable::Column> columns, const Describe& describe, Output& out) {
  const Nanos total = total_of(rows);
  out.write(fmt::format("{}: {}\n", title, total == 0 ? "none" : rounded(total)));
  if (total == 0) return;
  columns.insert(columns.begin(),
                 {{"", "Time", RowTable::kDuration}, {"", "Share", RowTable::kPercent}});
  RowTable table(std::move(columns));
  std::size_t shown = 0;
  for (; shown < std::min(rows.size(), kRowsInText) && rows[shown].time >= total / 1000; shown++) {
    std::vector<RowTable::Value> values = describe(rows[shown]);
    const double share = 100.0 * static_cast<double>(rows[shown].time) / static_cast<double>(total);
    values.insert(values.begin(), {rows[shown].time, share});
    table.add(std::move(values));
  }
  table.print(TableFormat::kText, out);
  if (shown == rows.size()) return;
  out.write(fmt::format("  and {} in {}, which --format=csv lists\n",
                        rounded(total_of(rows, shown)),
                        count_of(rows.size() - shown, "smaller row")));
}

void print_waits_as_text(const WaitReport& report, Output& out) {
  using Values = std::vector<RowTable::Value>;
  const std::vector<std::string>& names = report.names;
  print_longest(
      "Waiting", report.rows,
      {{"", "Rank"},
       {"", "Kind", RowTable::kText},
       {"", "Where", RowTable::kText},
       {"", "For rank"},
       {"", "Which was in", RowTable::kText}},
      [&](const WaitReport::Row& row) {
        return Values{row.rank, wait_kind_name(row.kind),
                      names[row.function] + " in " + names[row.caller], row.cause_rank,
                      names[row.cause_function]};
      },
      out);
  const std::vector<RowTable::Column> columns{{"", "Rank"}, {"", "Function", RowTable::kText}};
  const auto describe = [&](const WaitReport::PathRow& row) {
    return Values{row.rank, names[row.function]};
  };
  if (!report.rows.empty())
    print_longest("\nBy cause", sum_by_cause(report), columns, describe, out);
  print_longest("\nCritical path", report.path, columns, describe, out);
}

// One table, so the critical path is rows of a kind of its own, with no waiting.
void print_waits_as_rows(const WaitReport& report, TableFormat format, Output& out) {
  const std::vector<std::string>& names = report.names;
  RowTable table({{"rank"},
                  {"function"},
                  {"caller"},
                  {"kind"},
                  {"wait_ns"},
                  {"cause_rank"},
                  {"cause_function"},
                  {"path_ns"}});
  for (const WaitReport::Row& row : report.rows) {
    table.add({row.rank, names[row.function], names[row.caller], wait_kind_name(row.kind), row.time,
               row.cause_rank, names[row.cause_function], 0});
  }
  for (const WaitReport::PathRow& row : report.path) {
    table.add({row.rank, names[row.function], std::string(), std::string("critical_path"), 0,
               row.rank, names[row.function], row.time});
  }
  table.print(format, out);
}

}  // namespace

std::vector<std::string> message_gaps(const MessageLog& messages) {
  std::vector<std::string> gaps;
  RankSet untraced, traced, lossy;
  std::uint64_t unplaced = 0;
  untraced.add(0, messages.logs[0].summary.world_size - 1);
  for (const RankLog& log : messages.logs) {
    traced.add(log.summary.rank);
    if (log.summary.lost_until != 0) lossy.add(log.summary.rank);
    unplaced += log.summary.unplaced;
  }
  untraced = untraced.without(traced);
  if (!untraced.empty()) {
    gaps.push_back(
        fmt::format("no MPI calls of {} are in the trace, so messages with those are seen from "
                    "one end only, and waits for them not at all",
                    untraced.in_words()));
  }
  if (!lossy.empty()) {
    const auto& unmatched = messages.matching.unmatched;
    const auto count = std::count_if(unmatched.begin(), unmatched.end(), [](const auto& each) {
      return each.lack == Lack::kRecordsLost;
    });
    gaps.push_back(
        fmt::format("MPI calls of {} are lost, so the sums are too low and {} cannot be matched",
                    lossy.in_words(), count_of(count, "operation")));
  }
  if (unplaced > 0) {
    gaps.push_back("left out: " + count_of(unplaced, "operation") +
                   " on communicators of unknown origin");
  }
  if (messages.left_out > 0) {
    gaps.push_back("left out: " + count_of(messages.left_out, "later MPI program") +
                   "; record each into a directory of its own");
  }
  if (const std::uint64_t early = analysis::count_early_arrivals(messages); early > 0) {
    gaps.push_back(
        fmt::format("by the clocks, {} arrived before being sent: a clock has jumped, or "
                    "threads raced on one tag",
                    count_of(early, "message")));
  }
  return gaps;
}

std::string clock_gap(const MessageLog& messages) {
  RankSet adrift;
  for (std::size_t index = 0; index < messages.logs.size(); index++) {
    if (messages.clocks[index] != 0) adrift.add(messages.logs[index].summary.rank);
  }
  if (adrift.empty()) return {};
  return fmt::format(
      "waits between {} and other hosts are left out, as their clocks are "
      "unsynchronised; record with --clock-sync",
      adrift.in_words());
}

std::string wait_kind_name(analysis::WaitKind kind) {
  constexpr const char* kNames[] = {"late_sender", "late_receiver", "collective"};
  return kNames[static_cast<int>(kind)];
}

std::vector<WaitReport::PathRow> sum_by_cause(const WaitReport& report) {
  std::map<std::pair<std::int32_t, WaitReport::Name>, Nanos> sums;
  for (const WaitReport::Row& row : report.rows)
    sums[{row.cause_rank, row.cause_function}] += row.time;
  std::vector<WaitReport::PathRow> rows;
  rows.reserve(sums.size());
  for (const auto& [cause, time] : sums) rows.push_back({cause.first, cause.second, time});
  std::stable_sort(rows.begin(), rows.end(),
                   [](const auto& a, const auto& b) { return a.time > b.time; });
  return rows;
}

void report_messages(const trace::Reader& reader, const ReportConfig& config, const RankSet& ranks,
                     Output& out) {
  const MessageLog messages = analysis::read_messages(reader);
  check_ranks(messages, ranks);
  RowTable table({{"from", "From"},
                  {"to", "To"},
                  {"count", "Messages"},
                  {"bytes", "Bytes"},
                  {"unmatched_sends"},
                  {"unmatched_receives"}});
  for (const analysis::Traffic& row : analysis::sum_traffic(messages)) {
    if (!is_chosen(ranks, row.from) && !is_chosen(ranks, row.to)) continue;
    if (row.count == 0 && config.format == TableFormat::kText) continue;
    table.add({rank_value(row.from, config.format), rank_value(row.to, config.format), row.count,
               row.bytes, row.unmatched_sends, row.unmatched_receives});
  }
  table.print(config.format, out);
  if (config.format == TableFormat::kText) {
    print_collectives(messages, ranks, out);
    print_unmatched(messages, ranks, out);
  }
  finish_view(reader, out);
  if (!out.closed()) warn_of_gaps(messages);
}

void report_waits(const trace::Reader& reader, const ReportConfig& config, const RankSet& ranks,
                  Output& out) {
  const analysis::Scope scope(reader, config.selection);
  const MessageLog messages = analysis::read_messages(reader);
  check_ranks(messages, ranks);
  WaitReport report = analysis::report_waits(scope, messages);
  const auto is_left_out = [&](const auto& row) { return !is_chosen(ranks, row.rank); };
  std::erase_if(report.rows, is_left_out);
  std::erase_if(report.path, is_left_out);
  if (config.format == TableFormat::kText) {
    print_waits_as_text(report, out);
  } else {
    print_waits_as_rows(report, config.format, out);
  }
  finish_view(scope, {.sampling = report.sampling}, out);
  if (out.closed()) return;
  warn_of_gaps(messages);
  if (const std::string gap = clock_gap(messages); !gap.empty()) log::warn(gap);
  if (scope.metadata().start.estimated_returns) {
    log::note(
        "exit times are estimates (-e): the waits are measured, but up to half of a function's "
        "time is blamed on its caller");
  }
}

}  // namespace mixtrace::views
