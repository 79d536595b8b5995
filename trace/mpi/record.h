// What the MPI probe reports. It keeps no tables: handles and ranks go out as the program used
// them, and whoever reads the trace resolves them.
#pragma once

#include <cstdint>

#include "trace/mpi/calls.h"

namespace mixtrace::protocol {

// In place of a rank, whatever the library's own constants are.
inline constexpr std::int32_t kMpiAnySource = -1;
inline constexpr std::int32_t kMpiNoPeer = -2;   // MPI_PROC_NULL, or no root.
inline constexpr std::int32_t kMpiOutside = -3;  // Not in this job's MPI_COMM_WORLD.
inline constexpr std::int32_t kMpiAnyTag = -1;

// These numbers are in the trace.
enum class MpiKind : std::uint8_t {
  // MPI is ready. `peer` is the rank, `bytes` the number of ranks, `communicator` MPI_COMM_WORLD
  // and `request` MPI_COMM_SELF.
  kWorld,
  // `communicator` was made from the one in `request`, with `tag`. Unless it has its parent's
  // members, they came just before.
  kCommunicator,
  // `bytes` members, of which the first is the world rank `peer` and each next is `tag` more.
  kMembers,
  kRemoteMembers,
  // These three are under way until `request` completes, or without one until the call returns.
  // In the persistent form they only say what kActivate will start.
  kSend,
  kReceive,
  kCollective,
  kActivate,  // If the library has replaced the request, `communicator` holds the old one.
  kCancel,
  kComplete,  // Of `request` or else the call's own receive, with what its status says.
  kMark,      // Only the flags count.
  kCount,
};

struct MpiRecord {
  enum Flag : std::uint8_t {
    kEnters = 1 << 0,  // The call begins here.
    kLeaves = 1 << 1,  // It ends here.
    kFailed = 1 << 2,  // Nothing was transferred: an error, or a cancellation.
    kSameMembers = 1 << 3,
  };

  std::uint64_t communicator = 0;
  std::uint64_t request = 0;
  std::uint64_t bytes = 0;
  MpiKind kind = MpiKind::kMark;
  std::uint8_t call = 0;
  MpiForm form = MpiForm::kBlocking;
  std::uint8_t flags = 0;
  std::int32_t peer = 0;
  std::int32_t tag = 0;

  bool is_valid() const {
    return kind < MpiKind::kCount && call < kMpiCallCount && form <= MpiForm::kPersistent;
  }
  // Whether later records need this one, however much later they come.
  bool is_definition() const {
    return kind <= MpiKind::kRemoteMembers || form == MpiForm::kPersistent;
  }
  friend bool operator==(const MpiRecord&, const MpiRecord&) = default;
};

}  // namespace mixtrace::protocol
