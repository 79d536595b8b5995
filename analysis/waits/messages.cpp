#include "analysis/waits/messages.h"

#include <algorithm>
#include <map>
#include <utility>

#include "analysis/waits/gather.h"
#include "analysis/waits/selected_calls.h"
#include "analysis/waits/under_way.h"
#include "utils/scratch.h"

namespace mixtrace::analysis {
namespace {

using trace::Rank;
using trace::mpi::Lack;
using trace::mpi::Operation;
using trace::mpi::Role;

std::uint32_t clock_number(const std::vector<Rank>& ranks, const Rank& rank) {
  if (rank.clock.error_bound) return 0;
  const auto alike = std::find_if(ranks.begin(), ranks.end(),
                                  [&](const Rank& other) { return share_clock(other, rank); });
  return 1 + (alike - ranks.begin());
}

}  // namespace

std::vector<RankLog> read_logs_of(const Rank& rank) {
  if (!rank.selected) return {};
  std::vector<RankLog> logs = trace::mpi::read_rank_logs(*rank.reader);
  for (RankLog& log : logs) {
    if (log.summary.lost_until != 0) {
      log.summary.lost_until = rank.clock.apply(log.summary.lost_until);
    }
    for (trace::mpi::Call& call : log.calls) {
      call.begin = rank.clock.apply(call.begin);
      call.end = rank.clock.apply(call.end);
      call.stream = trace::StreamId{index_of(rank.first_stream) + index_of(call.stream)};
    }
  }
  return logs;
}

MessageLog read_messages(const trace::Reader& reader, const Team& team) {
  const std::vector<Rank>& ranks = reader.metadata().ranks;
  auto found = compute_in_team(
      team, std::max<std::size_t>(ranks.size(), 1),
      [&](std::size_t index) {
        return ranks.empty() ? trace::mpi::read_rank_logs(reader) : read_logs_of(ranks[index]);
      },
      [](std::vector<RankLog>& logs, auto& visit) {
        std::size_t count = logs.size();
        visit(count);
        logs.resize(count);
        for (RankLog& log : logs) {
          visit(log.summary);
          visit(log.calls);
          visit(log.operations);
          visit(log.communicators);
        }
      });

  // A script may run several MPI programs in one trace. The first to have a rank keeps it.
  std::map<std::int32_t, std::pair<RankLog*, std::uint32_t>> by_rank;
  for (std::size_t index = 0; index < found.size(); index++) {
    const std::uint32_t clock = ranks.empty() ? 0 : clock_number(ranks, ranks[index]);
    for (RankLog& log : found[index]) by_rank.try_emplace(log.summary.rank, &log, clock);
  }
  MessageLog messages;
  for (const auto& [rank, entry] : by_rank) {
    messages.logs.push_back(std::move(*entry.first));
    messages.clocks.push_back(entry.second);
  }
  for (const std::vector<RankLog>& logs : found) messages.left_out += logs.size();
  messages.left_out -= messages.logs.size();
  messages.matching = trace::mpi::match(messages.logs);
  find_messages_under_way(reader.metadata(), messages);
  return messages;
}

ScratchVector<Transfer> list_transfers(const MessageLog& messages) {
  const std::vector<RankLog>& logs = messages.logs;
  ScratchVector<Transfer> transfers;
  for (const auto& [send, receive] : messages.matching.messages) {
    const Operation& sent = operation_at(logs, send);
    const trace::mpi::Call* arrival = completing_call(logs, receive);
    if (arrival == nullptr || sent.is_clock_sync()) continue;
    const trace::mpi::Call& departure = posting_call(logs, send);
    transfers.push_back({{logs[send.log].summary.rank, departure.stream, departure.begin},
                         {logs[receive.log].summary.rank, arrival->stream, arrival->end},
                         sent.communicator,
                         sent.tag,
                         sent.bytes});
  }
  std::stable_sort(transfers.begin(), transfers.end(),
                   [](const Transfer& a, const Transfer& b) { return a.from.time < b.from.time; });
  return transfers;
}

std::vector<Traffic> sum_traffic(const MessageLog& messages, const SelectedCalls& selected) {
  std::map<std::pair<std::int32_t, std::int32_t>, Traffic> pairs;
  const auto row_of = [&](const RankLog& log, const Operation& operation) -> Traffic& {
    std::pair ends{log.summary.rank, operation.peer};
    if (operation.role == Role::kReceive) std::swap(ends.first, ends.second);
    return pairs.try_emplace(ends, Traffic{ends.first, ends.second}).first->second;
  };
  const auto count = [&](const RankLog& log, const Operation& operation) {
    Traffic& row = row_of(log, operation);
    row.count++;
    row.bytes += operation.bytes;
  };
  for (const trace::mpi::Message& message : messages.matching.messages) {
    const Operation& sent = operation_at(messages.logs, message.send);
    if (sent.is_clock_sync() || !selected.has_message(message)) continue;
    count(messages.logs[message.send.log], sent);
  }
  for (const auto& [ref, lack] : messages.matching.unmatched) {
    const RankLog& log = messages.logs[ref.log];
    const Operation& operation = operation_at(messages.logs, ref);
    if (operation.is_clock_sync()) continue;
    const bool sends = operation.role == Role::kSend;
    if (lack == Lack::kNoPartner && selected.has_unmatched(ref)) {
      Traffic& row = row_of(log, operation);
      (sends ? row.unmatched_sends : row.unmatched_receives)++;
    }
    const bool is_only_end = (lack == Lack::kPeerUnknown || lack == Lack::kNotWritten) &&
                             operation.completed != trace::mpi::kNoCall;
    if ((sends || is_only_end) && selected.has_operation(ref)) count(log, operation);
  }
  std::vector<Traffic> rows;
  rows.reserve(pairs.size());
  for (const auto& [ends, row] : pairs) rows.push_back(row);
  return rows;
}

std::uint64_t count_early_arrivals(const MessageLog& messages) {
  const ScratchVector<trace::mpi::Message>& all = messages.matching.messages;
  return std::count_if(all.begin(), all.end(), [&](const trace::mpi::Message& message) {
    const trace::mpi::Call* arrival = completing_call(messages.logs, message.receive);
    return arrival != nullptr &&
           messages.clocks[message.send.log] == messages.clocks[message.receive.log] &&
           arrival->end < posting_call(messages.logs, message.send).begin;
  });
}

}  // namespace mixtrace::analysis
