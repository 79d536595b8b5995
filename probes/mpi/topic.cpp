#include "probes/mpi/topic.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <tuple>

#include "analysis/function_names.h"
#include "analysis/waits/selected_calls.h"
#include "analysis/waits/waits.h"
#include "utils/log.h"
#include "utils/text.h"
#include "views/common/caveats.h"
#include "views/common/format.h"
#include "views/table/row_table.h"
#include "views/table/table_diff.h"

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
  Source(const analysis::Scope& of_trace, const RankSet& of_rows, Subject subject)
      : scope(of_trace),
        ranks(of_rows),
        messages(analysis::read_messages(scope.reader())),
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

// `traces` is null outside a diff.
void warn_of_gaps(const Source& source, Subject subject, const Comparison* traces = nullptr) {
  const auto about = [&](const std::string& sentence) {
    return traces != nullptr ? traces->about(source.scope, sentence) : sentence;
  };
  if (source.messages.logs.empty()) {
    return log::warn(about(
        "the trace holds no MPI calls: the program did not get through MPI_Init, has MPI linked in "
        "statically, or was recorded with --no-mpi"));
  }
  for (const std::string& gap : message_gaps(source.messages)) log::warn(about(gap));
  if (const std::string gap = selection_gap(source.scope); !gap.empty()) log::note(about(gap));
  if (subject != Subject::kWaits) return;
  if (const std::string gap = clock_gap(source.messages); !gap.empty()) log::warn(about(gap));
  if (source.scope.metadata().start.estimated_returns) {
    log::note(about(
        "exit times are estimates (-e): the waits are measured, but up to half of a function's "
        "time is blamed on its caller"));
  }
}

// `wanted` is Lack::kNoPartner or Lack::kUnderWay.
void print_unmatched(const Source& source, Lack wanted, Output& out) {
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
  if (groups.empty()) return;
  RowTable table({{"", "Rank"},
                  {"", "Peer"},
                  {"", "Tag"},
                  {"", "Count"},
                  {"", "Bytes"},
                  {"", "Call", RowTable::kText},
                  {"", is_final ? "Problem" : "State", RowTable::kText}});
  for (const auto& [key, group] : groups) {
    const auto& [rank, function, role, peer, tag] = key;
    const bool sends = role == Role::kSend;
    table.add({rank, rank_value(peer, TableFormat::kText),
               tag == protocol::kMpiAnyTag ? RowTable::Value(std::string("any")) : tag, group.count,
               sends ? group.bytes : RowTable::Value(), function,
               fmt::format("{} {}", is_final ? "never" : "not yet", sends ? "received" : "sent")});
  }
  out.write(is_final ? "\nUnmatched messages\n" : "\nUnder way where the trace ends\n");
  table.print(TableFormat::kText, out);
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
  RowTable table({{"", "Calls"}, {"", "Bytes"}, {"", "Function", RowTable::kText}});
  for (const auto& [key, sum] : sums) {
    table.add({sum.count, sum.bytes, trace::mpi::function_name({key.first, key.second})});
  }
  return table;
}

void print_collectives(const RowTable& table, Output& out) {
  if (table.empty()) return;
  out.write("\nCollectives\n");
  table.print(TableFormat::kText, out);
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

std::vector<RowTable::Column> wait_columns() {
  return {{"", "Rank", RowTable::kOrdinal},
          {"", "Kind", RowTable::kText},
          {"", "Where", RowTable::kText},
          {"", "For rank", RowTable::kOrdinal},
          {"", "Which was in", RowTable::kText}};
}

std::vector<RowTable::Value> describe_wait(const WaitReport& report, const WaitReport::Row& row) {
  const std::vector<std::string>& names = report.names;
  return {row.rank, wait_kind_name(row.kind), names[row.function] + " in " + names[row.caller],
          row.cause_rank, names[row.cause_function]};
}

void print_waits_as_text(const WaitReport& report, Output& out) {
  using Values = std::vector<RowTable::Value>;
  const std::vector<std::string>& names = report.names;
  print_longest(
      "Waiting", report.rows, wait_columns(),
      [&](const WaitReport::Row& row) { return describe_wait(report, row); }, out);
  const std::vector<RowTable::Column> columns{{"", "Rank"}, {"", "Function", RowTable::kText}};
  const auto describe = [&](const WaitReport::PathRow& row) {
    return Values{row.rank, names[row.function]};
  };
  if (!report.rows.empty())
    print_longest("\nBy cause", sum_by_cause(report), columns, describe, out);
  print_longest("\nCritical path", report.path, columns, describe, out);
}

// One table, so the critical path is rows of a kind of its own, with no waiting.
RowTable wait_table(const WaitReport& report) {
  const std::vector<std::string>& names = report.names;
  RowTable table({{"rank", "", RowTable::kOrdinal},
                  {"function", "", RowTable::kText},
                  {"caller", "", RowTable::kText},
                  {"kind", "", RowTable::kText},
                  {"wait_ns", "", RowTable::kDuration},
                  {"cause_rank", "", RowTable::kOrdinal},
                  {"cause_function", "", RowTable::kText},
                  {"path_ns", "", RowTable::kDuration}});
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

void print_wait_changes_as_text(const WaitReport& base, const WaitReport& other,
                                const ReportConfig& config, Output& out) {
  const auto print = [&](const char* title, const auto& table_of) {
    RowTable changes = diff_tables(table_of(base), table_of(other), {}, config);
    const std::size_t count = changes.rows().size();
    out.write(fmt::format("{}{}\n", title, count == 0 ? ": none" : ""));
    changes.keep_first(kRowsInText);
    if (count > 0) changes.print(TableFormat::kText, out);
    if (count <= kRowsInText) return;
    out.write(fmt::format("  and {}, which --format=csv lists\n",
                          count_of(count - kRowsInText, "smaller change")));
  };
  const auto by_function = [](const WaitReport& report,
                              const std::vector<WaitReport::PathRow>& rows) {
    RowTable table({{"", "Time", RowTable::kDuration},
                    {"", "Rank", RowTable::kOrdinal},
                    {"", "Function", RowTable::kText}});
    for (const auto& row : rows) table.add({row.time, row.rank, report.names[row.function]});
    return table;
  };
  print("Waiting", [](const WaitReport& report) {
    std::vector<RowTable::Column> columns = wait_columns();
    columns.insert(columns.begin(), {"", "Time", RowTable::kDuration});
    RowTable table(std::move(columns));
    for (const WaitReport::Row& row : report.rows) {
      std::vector<RowTable::Value> values = describe_wait(report, row);
      values.insert(values.begin(), row.time);
      table.add(std::move(values));
    }
    return table;
  });
  print("\nBy cause",
        [&](const WaitReport& report) { return by_function(report, sum_by_cause(report)); });
  print("\nCritical path",
        [&](const WaitReport& report) { return by_function(report, report.path); });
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
  if (!messages.cut_short.empty()) {
    gaps.push_back(fmt::format(
        "the recording of {} stopped early, so later messages with those are seen from one end "
        "only, and waits for them not at all",
        messages.cut_short.in_words()));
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

std::string selection_gap(const analysis::Scope& scope) {
  const Nanos least = scope.metadata().start.time_filter;
  if (least == 0 || !scope.selects_by_callers()) return {};
  return fmt::format(
      "calls shorter than {} were not recorded (-t), so -F and -N miss any MPI calls of those that "
      "no sample has shown; to keep them all, record with -T FUNCTION@trace",
      duration_words(least));
}

std::optional<Error> refuse_selection(const analysis::Scope& scope,
                                      const analysis::SelectedCalls& selected, Subject subject) {
  const std::optional<trace::FunctionId> function = selected.find_obstacle(subject);
  if (!function) return std::nullopt;
  analysis::FunctionNames names(scope.metadata(), scope.demangle());
  return Error(
      fmt::format("cannot choose {} by {}", subject == Subject::kWaits ? "waits" : "messages",
                  printable(names.of(*function))),
      "it has called MPI in calls that the recording did not keep",
      "choose by a slower function, an MPI function or -r; or record with -T FUNCTION@trace, and a "
      "-P that covers it");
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
  const analysis::Scope scope(reader, config.selection);
  const Source source(scope, ranks, Subject::kMessages);
  traffic_table(source, config.format).print(config.format, out);
  if (config.format == TableFormat::kText) {
    print_collectives(collective_table(source), out);
    print_unmatched(source, Lack::kNoPartner, out);
    print_unmatched(source, Lack::kUnderWay, out);
  }
  finish_view(scope, {}, out);
  if (!out.closed()) warn_of_gaps(source, Subject::kMessages);
}

void report_waits(const trace::Reader& reader, const ReportConfig& config, const RankSet& ranks,
                  Output& out) {
  const analysis::Scope scope(reader, config.selection);
  const Source source(scope, ranks, Subject::kWaits);
  const WaitReport report = find_waits(source);
  if (config.format == TableFormat::kText) {
    print_waits_as_text(report, out);
  } else {
    wait_table(report).print(config.format, out);
  }
  finish_view(scope, {.sampling = report.sampling}, out);
  if (!out.closed()) warn_of_gaps(source, Subject::kWaits);
}

void diff_messages(const Comparison& traces, const ReportConfig& config, const RankSet& ranks,
                   Output& out) {
  const Source base(traces.base(), ranks, Subject::kMessages),
      other(traces.other(), ranks, Subject::kMessages);
  traces.print_header(config.format, out);
  diff_tables(traffic_table(base, config.format), traffic_table(other, config.format), "bytes",
              config)
      .print(config.format, out);
  if (config.format == TableFormat::kText) {
    print_collectives(diff_tables(collective_table(base), collective_table(other), {}, config),
                      out);
  }
  traces.finish({}, {}, out);
  if (out.closed()) return;
  for (const Source* side : {&base, &other}) warn_of_gaps(*side, Subject::kMessages, &traces);
}

void diff_waits(const Comparison& traces, const ReportConfig& config, const RankSet& ranks,
                Output& out) {
  const Source base(traces.base(), ranks, Subject::kWaits),
      other(traces.other(), ranks, Subject::kWaits);
  const WaitReport before = find_waits(base), after = find_waits(other);
  traces.print_header(config.format, out);
  if (config.format == TableFormat::kText) {
    print_wait_changes_as_text(before, after, config, out);
  } else {
    diff_tables(wait_table(before), wait_table(after), "wait_ns", config).print(config.format, out);
  }
  traces.finish({.sampling = before.sampling}, {.sampling = after.sampling}, out);
  if (out.closed()) return;
  for (const Source* side : {&base, &other}) warn_of_gaps(*side, Subject::kWaits, &traces);
}

}  // namespace mixtrace::views
