// Pairs sends with receives, and gathers the parts of each collective, by MPI's rules of order
// alone. No clock has a say, so clocks can be set from the result.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "analysis/messages/rank_log.h"
#include "utils/scratch.h"

namespace mixtrace::trace::mpi {

struct OperationRef {
  std::uint32_t log = 0;  // In the span that was matched.
  std::uint32_t operation = 0;
};

struct Message {
  OperationRef send, receive;
};

struct Collective {
  ScratchVector<OperationRef> parts;  // Of the traced members, in the order of their logs.
  // What is certain in this instance: kLoose where it carries no data, or joins two groups.
  protocol::MpiPattern pattern{};
};

// Why an operation has no partner.
enum class Lack : std::uint8_t {
  kNoPartner,    // The peer never made one.
  kPeerUnknown,  // The peer was not traced.
  kRecordsLost,
  // Only analysis/waits/under_way.h tells these from kNoPartner.
  kNotWritten,  // The peer's records stop before its partner.
  kUnderWay,    // The peer still runs, and may yet make one.
};

struct Unmatched {
  OperationRef operation;
  Lack lack{};
};

struct Matching {
  ScratchVector<Message> messages;
  ScratchVector<Message> peeks;  // `receive` is the MPI_Probe that saw the message.
  ScratchVector<Collective> collectives;
  ScratchVector<Unmatched> unmatched;  // Sends and receives.
};

// `logs` have distinct ranks, in ascending order.
Matching match(std::span<const RankLog> logs);

inline const Operation& operation_at(std::span<const RankLog> logs, OperationRef ref) {
  return logs[ref.log].operations[ref.operation];
}

inline const Call& posting_call(std::span<const RankLog> logs, OperationRef ref) {
  return logs[ref.log].calls[operation_at(logs, ref).posted];
}

// Null unless the operation was seen to complete.
inline const Call* completing_call(std::span<const RankLog> logs, OperationRef ref) {
  const std::uint32_t call = operation_at(logs, ref).completed;
  return call != kNoCall && logs[ref.log].calls[call].returned ? &logs[ref.log].calls[call]
                                                               : nullptr;
}

// The part of a collective's root, if it has one and that was traced.
const OperationRef* root_part(std::span<const RankLog> logs, const Collective& collective);

}  // namespace mixtrace::trace::mpi
