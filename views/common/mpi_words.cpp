#include "views/common/mpi_words.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "analysis/function_names.h"
#include "utils/text.h"
#include "views/common/format.h"

namespace mixtrace::views {

using analysis::MessageLog;
using analysis::RankLog;
using analysis::WaitReport;
using trace::Nanos;
using trace::RankSet;
using trace::mpi::Lack;
using Subject = analysis::SelectedCalls::Subject;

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

}  // namespace mixtrace::views
