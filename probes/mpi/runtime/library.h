// The program's MPI library, without its header.
//
// Open MPI's handles are pointers and MPICH's are ints, but either fills one argument slot. So
// every argument is a Word here, and only constants, statuses and handles in memory differ by
// library.
//
// Calling it is safe where calling libc is not: a stand-in runs where the program called MPI.
#pragma once

#include <cstdint>

#include "libmcount/probe_kit/stand_ins.h"
#include "trace/mpi/record.h"

#pragma GCC visibility push(hidden)
namespace mixtrace::runtime::mpi {

using protocol::MpiHelper;
using protocol::MpiRecord;

inline constexpr int kSuccess = 0;

struct Library {
  bool ready = false;  // From MPI_Init to MPI_Finalize.
  bool is_open_mpi = false;
  Word handle_mask = 0;
  std::uint32_t status_size = 0;
  Word world = 0, self = 0, null_communicator = 0, null_request = 0, null_type = 0, byte_type = 0;
  Word ignored_status = 0, in_place = 0;
  int any_source = 0, truncation_error = 0;
  int rank = 0, size = 0;
};
extern constinit Library library;

// Those that depend on the ABI alone. MPI must be running.
void learn_constants();

// Once MPI_Init has succeeded. Returns false in a process that MPI_Comm_spawn started, whose ranks
// are of another world.
bool learn_library();

template <typename... Arguments>
int call_helper(MpiHelper helper, Arguments... arguments) {
  return bound<int (*)(Arguments...)>(protocol::mpi_helper_binding(helper))(arguments...);
}

inline Word as_handle(Word argument) { return argument & library.handle_mask; }

inline Word handle_at(Word array, int index = 0) {
  return library.is_open_mpi ? pointer<Word>(array)[index] : pointer<std::uint32_t>(array)[index];
}

inline std::int32_t as_peer(Word argument) {
  const auto rank = static_cast<int>(argument);
  if (rank >= 0) return rank;
  return rank == library.any_source ? protocol::kMpiAnySource : protocol::kMpiNoPeer;
}

// Room for either library's MPI_Status.
struct Status {
  Word words[3];
};

// These layouts, like the constants in Library, are fixed by each library's ABI.
struct OpenMpiStatus {
  int source, tag, error, cancelled;
  std::uint64_t bytes;
};

struct MpichStatus {
  std::uint32_t bytes_low, bytes_high_and_cancelled;
  int source, tag, error;
};
static_assert(sizeof(OpenMpiStatus) <= sizeof(Status) && sizeof(MpichStatus) <= sizeof(Status));

// A kComplete record with the source, tag and size from a status, and kFailed if it was cancelled.
[[gnu::always_inline]] inline MpiRecord read_status(Word status) {
  MpiRecord record{.kind = protocol::MpiKind::kComplete};
  bool cancelled = false;
  if (library.is_open_mpi) {
    const auto& fields = *pointer<OpenMpiStatus>(status);
    record.peer = as_peer(fields.source);
    record.tag = fields.tag;
    record.bytes = fields.bytes;
    cancelled = fields.cancelled != 0;
  } else {
    const auto& fields = *pointer<MpichStatus>(status);
    record.peer = as_peer(fields.source);
    record.tag = fields.tag;
    record.bytes = Word{fields.bytes_high_and_cancelled >> 1} << 32 | fields.bytes_low;
    cancelled = (fields.bytes_high_and_cancelled & 1) != 0;
  }
  if (cancelled) record.flags = MpiRecord::kFailed;
  return record;
}

// These answer 0 for a bad handle, so that the error is left for the program's own call to raise.
std::uint64_t type_size(Word type);
int local_size(Word communicator);
int remote_size(Word communicator);  // 0 unless it joins two groups.

bool is_truncation(int error);

}  // namespace mixtrace::runtime::mpi
#pragma GCC visibility pop
