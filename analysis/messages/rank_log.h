// What one rank did with MPI, with handles resolved: peers are world ranks, requests have met their
// completions, and a communicator has the same id on each of its members.
//
// That id needs no traffic. Communicators are made collectively, so all members agree on the
// parent, the members, and how many like it came before; the id is a hash of those.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "trace/mpi/function_names.h"
#include "trace/mpi/record.h"
#include "trace/reader.h"
#include "utils/scratch.h"

namespace mixtrace::trace::mpi {

enum class CommunicatorId : std::uint64_t {};

inline constexpr std::uint32_t kNoCall = ~std::uint32_t{0};

// One that cannot block is an instant. A run of tests that ends in success is one call.
struct Call {
  Nanos begin = 0;
  Nanos end = 0;
  StreamId stream{};
  std::uint8_t function = 0;  // In protocol::kMpiCalls.
  protocol::MpiForm form{};
  bool returned = false;  // If not, `end` is `begin`.

  const protocol::MpiCall& spec() const { return protocol::kMpiCalls[function]; }
};

enum class Role : std::uint8_t { kSend, kReceive, kProbe, kCollective };

// A rank's part in a message or a collective.
struct Operation {
  CommunicatorId communicator{};
  std::uint64_t bytes = 0;
  std::uint32_t posted = kNoCall;  // In RankLog::calls.
  std::uint32_t completed = kNoCall;
  std::int32_t peer = 0;  // Or the root. A wildcard stays one until it has completed.
  std::int32_t tag = 0;
  std::uint8_t function = 0;
  protocol::MpiForm form{};
  Role role{};

  const protocol::MpiCall& spec() const { return protocol::kMpiCalls[function]; }
  bool is_clock_sync() const { return spec().shape == protocol::MpiShape::kClockSync; }
};

struct Communicator {
  CommunicatorId id{};
  std::uint32_t size = 0;  // Of both groups.
  bool has_two_groups = false;
};

struct RankLog {
  struct Summary {
    std::int32_t rank = 0;
    std::int32_t world_size = 0;
    bool finalized = false;
    Nanos lost_until = 0;        // Operations posted up to then may be missing.
    std::uint64_t unplaced = 0;  // Operations on communicators of unknown origin.
  } summary;
  ScratchVector<Call> calls;            // By their beginning.
  ScratchVector<Operation> operations;  // As posted, but for those that failed or have no peer.
  std::vector<Communicator> communicators;
};

// One for each process of the trace that initialised MPI. Times are those of `reader`.
std::vector<RankLog> read_rank_logs(const Reader& reader);

}  // namespace mixtrace::trace::mpi
