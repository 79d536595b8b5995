#include "analysis/waits/under_way.h"

#include <algorithm>
#include <optional>
#include <set>

namespace mixtrace::analysis {
namespace {

using trace::mpi::Call;
using trace::mpi::Lack;
using trace::mpi::Operation;
using trace::mpi::Role;

// Several times the period at which a recorder writes what it has.
constexpr trace::Nanos kStuckAfter = 1'000'000'000;

const std::optional<trace::RecordingEnd>& end_of(const trace::Metadata& metadata,
                                                 const RankLog& log) {
  if (log.calls.empty()) return metadata.end;
  const std::int32_t number = metadata.streams[index_of(log.calls.front().stream)].rank;
  const auto rank = std::ranges::lower_bound(metadata.ranks, number, {}, &trace::Rank::number);
  return rank != metadata.ranks.end() && rank->number == number ? rank->end : metadata.end;
}

bool is_stuck(const trace::Metadata& metadata, const RankLog& log) {
  if (log.calls.empty()) return false;
  const Call& last = log.calls.back();
  return !last.returned && metadata.streams[index_of(last.stream)].end >= last.begin + kStuckAfter;
}

// Ranks that are all in one collective hold nothing up, however long it takes.
bool are_in_one_collective(const std::vector<RankLog>& logs) {
  return std::ranges::all_of(logs, [&](const RankLog& log) {
    if (log.operations.empty() || logs.front().operations.empty()) return false;
    const Operation& last = log.operations.back();
    return last.role == Role::kCollective && last.posted + 1 == log.calls.size() &&
           last.function == logs.front().operations.back().function;
  });
}

}  // namespace

void find_messages_under_way(const trace::Metadata& metadata, MessageLog& messages) {
  std::set<std::int32_t> running, cut_short;
  bool is_deadlock = !are_in_one_collective(messages.logs);
  for (const RankLog& log : messages.logs) {
    if (log.summary.finalized) continue;
    const std::optional<trace::RecordingEnd>& end = end_of(metadata, log);
    if (end && end->finished_by_trigger) cut_short.insert(log.summary.rank);
    if (end) continue;
    running.insert(log.summary.rank);
    is_deadlock &= is_stuck(metadata, log);
  }

  // What has arrived was sent, so the sender's records stop early, as they do on a full disk.
  for (auto& [ref, lack] : messages.matching.unmatched) {
    const Operation& operation = operation_at(messages.logs, ref);
    if (lack != Lack::kNoPartner || operation.role != Role::kReceive ||
        completing_call(messages.logs, ref) == nullptr) {
      continue;
    }
    lack = Lack::kNotWritten;
    if (!running.contains(operation.peer)) cut_short.insert(operation.peer);
  }

  for (auto& [ref, lack] : messages.matching.unmatched) {
    if (lack != Lack::kNoPartner) continue;
    const std::int32_t peer = operation_at(messages.logs, ref).peer;
    const auto has_peer = [&](const std::set<std::int32_t>& ranks) {
      return peer == protocol::kMpiAnySource ? !ranks.empty() : ranks.contains(peer);
    };
    if (has_peer(cut_short)) {
      lack = Lack::kNotWritten;
    } else if (has_peer(running) && !is_deadlock) {
      lack = Lack::kUnderWay;
    }
  }
  for (const RankLog& log : messages.logs) {
    if (cut_short.contains(log.summary.rank) && !log.summary.finalized) {
      messages.cut_short.add(log.summary.rank);
    }
  }
}

}  // namespace mixtrace::analysis
