#include "analysis/messages/matching.h"
#include "utils/scratch.h"

#include <algorithm>
#include <map>
#include <optional>
#include <tuple>

namespace mixtrace::trace::mpi {
namespace {

using protocol::MpiPattern;

// Messages that agree in these do not overtake each other.
using ChannelKey = std::tuple<std::uint32_t, std::uint32_t, CommunicatorId, std::int32_t>;

struct Channel {
  struct Peek {
    std::uint32_t operation;
    std::size_t receives_before;
  };
  ScratchVector<std::uint32_t> sends, receives;
  ScratchVector<Peek> peeks;
};

// The collectives of one communicator, which all members call in the same order.
struct Series {
  struct Member {
    std::uint32_t log;
    ScratchVector<std::uint32_t> operations;
  };
  std::vector<Member> members;
  bool has_two_groups = false;
};

class Matcher {
 public:
  explicit Matcher(std::span<const RankLog> logs) : logs_(logs) {}

  Matching run() {
    for (std::uint32_t log = 0; log < logs_.size(); log++) sort_operations(log);
    for (const auto& [key, channel] : channels_) {
      match_channel(std::get<0>(key), std::get<1>(key), channel);
    }
    for (const auto& [id, series] : series_) match_series(series);
    return std::move(result_);
  }

 private:
  bool lost_some(std::uint32_t log) const { return logs_[log].summary.lost_until != 0; }
  bool finalized(std::uint32_t log) const { return logs_[log].summary.finalized; }

  std::optional<std::uint32_t> log_of(std::int32_t rank) const {
    const auto found = std::partition_point(
        logs_.begin(), logs_.end(), [&](const RankLog& log) { return log.summary.rank < rank; });
    if (found == logs_.end() || found->summary.rank != rank) return std::nullopt;
    return found - logs_.begin();
  }

  void sort_operations(std::uint32_t log) {
    const RankLog& rank = logs_[log];
    for (const Communicator& communicator : rank.communicators) {
      if (communicator.has_two_groups) series_[communicator.id].has_two_groups = true;
    }
    for (std::uint32_t index = 0; index < rank.operations.size(); index++) {
      const Operation& operation = rank.operations[index];
      const bool before_loss =
          lost_some(log) && rank.calls[operation.posted].begin <= rank.summary.lost_until;
      if (operation.role != Role::kCollective) {
        sort_message({log, index}, before_loss);
      } else if (!before_loss) {
        std::vector<Series::Member>& members = series_[operation.communicator].members;
        if (members.empty() || members.back().log != log) members.push_back({log, {}});
        members.back().operations.push_back(index);
      }
    }
  }

  void sort_message(OperationRef ref, bool before_loss) {
    const Operation& operation = operation_at(logs_, ref);
    const std::optional<std::uint32_t> peer = log_of(operation.peer);
    const bool wildcard = operation.peer == protocol::kMpiAnySource ||
                          (peer && operation.tag == protocol::kMpiAnyTag);
    if (before_loss || wildcard || !peer) {
      const Lack lack = before_loss ? Lack::kRecordsLost
                        : wildcard  ? Lack::kNoPartner
                                    : Lack::kPeerUnknown;
      if (operation.role != Role::kProbe) result_.unmatched.push_back({ref, lack});
    } else if (operation.role == Role::kSend) {
      channels_[{ref.log, *peer, operation.communicator, operation.tag}].sends.push_back(
          ref.operation);
    } else {
      Channel& channel = channels_[{*peer, ref.log, operation.communicator, operation.tag}];
      if (operation.role == Role::kReceive) {
        channel.receives.push_back(ref.operation);
      } else {
        channel.peeks.push_back({ref.operation, channel.receives.size()});
      }
    }
  }

  // Where the beginning is lost, counting goes from the end: MPI_Finalize leaves nothing under way.
  void match_channel(std::uint32_t from, std::uint32_t to, const Channel& channel) {
    const bool from_end = lost_some(from) || lost_some(to);
    const std::size_t count = from_end && !(finalized(from) && finalized(to))
                                  ? 0
                                  : std::min(channel.sends.size(), channel.receives.size());
    const std::size_t first_send = from_end ? channel.sends.size() - count : 0;
    const std::size_t first_receive = from_end ? channel.receives.size() - count : 0;
    for (std::size_t index = 0; index < count; index++) {
      result_.messages.push_back({{from, channel.sends[first_send + index]},
                                  {to, channel.receives[first_receive + index]}});
    }
    for (const Channel::Peek& peek : channel.peeks) {
      const std::size_t index = peek.receives_before - first_receive;
      if (index >= count) continue;
      result_.peeks.push_back({{from, channel.sends[first_send + index]}, {to, peek.operation}});
    }
    const auto note_rest = [&](std::uint32_t log, const ScratchVector<std::uint32_t>& operations) {
      const std::size_t first = from_end ? 0 : count;
      for (std::size_t index = 0; index < operations.size() - count; index++) {
        result_.unmatched.push_back(
            {{log, operations[first + index]}, from_end ? Lack::kRecordsLost : Lack::kNoPartner});
      }
    };
    note_rest(from, channel.sends);
    note_rest(to, channel.receives);
  }

  void match_series(const Series& series) {
    if (series.members.size() < 2) return;
    bool from_end = false, all_finalized = true;
    std::size_t count = SIZE_MAX;
    for (const Series::Member& member : series.members) {
      from_end |= lost_some(member.log);
      all_finalized &= finalized(member.log);
      count = std::min(count, member.operations.size());
    }
    if (from_end && !all_finalized) return;
    for (std::size_t index = 0; index < count; index++) {
      Collective collective;
      for (const Series::Member& member : series.members) {
        const std::size_t first = from_end ? member.operations.size() - count : 0;
        collective.parts.push_back({member.log, member.operations[first + index]});
      }
      const Operation& model = operation_at(logs_, collective.parts[0]);
      const auto agrees = [&](OperationRef part) {
        return operation_at(logs_, part).function == model.function;
      };
      const auto has_data = [&](OperationRef part) { return operation_at(logs_, part).bytes > 0; };
      if (!std::all_of(collective.parts.begin(), collective.parts.end(), agrees)) continue;
      collective.pattern = model.spec().pattern;
      if (series.has_two_groups ||
          (collective.pattern != MpiPattern::kBarrier &&
           !std::all_of(collective.parts.begin(), collective.parts.end(), has_data))) {
        collective.pattern = MpiPattern::kLoose;
      }
      result_.collectives.push_back(std::move(collective));
    }
  }

  std::span<const RankLog> logs_;
  ScratchMap<ChannelKey, Channel> channels_;
  std::map<CommunicatorId, Series> series_;
  Matching result_;
};

}  // namespace

Matching match(std::span<const RankLog> logs) { return Matcher(logs).run(); }

const OperationRef* root_part(std::span<const RankLog> logs, const Collective& collective) {
  for (const OperationRef& part : collective.parts) {
    if (operation_at(logs, part).peer == logs[part.log].summary.rank) return &part;
  }
  return nullptr;
}

}  // namespace mixtrace::trace::mpi
