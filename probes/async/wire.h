// What the probe of --track=async reports. Like the MPI probe it keeps no table of operations:
// handles go out as the program used them, and whoever reads the trace pairs starts with ends.
#pragma once

#include <cstdint>
#include <iterator>

#include "protocol/plan.h"
#include "protocol/tracks.h"

namespace mixtrace::protocol {

inline constexpr Track kAsyncTrack{2};
inline constexpr BindingFamily kAsyncBindings{6};

// These numbers are in the trace, as the kinds of the track's records. Only a record that starts an
// operation has a call path.
enum class AsyncKind : std::uint8_t {
  // For HDF5, `handle` is the event set and `key` the operation's counter in it.
  kSetCreated,
  kSetClosed,  // Or the program tried: HDF5 refuses while the set has operations.
  kInserted,
  kCompleted,
  kWaitBegins,  // Of H5ESwait or H5EScancel. The MPI records have MPI's.
  kWaitEnds,
  // For MPI, `handle` is the request and `key` the address of the program's variable, or 0.
  kPosted,
  kDefined,   // A persistent request.
  kReplaced,  // MPI_Start has put `handle` in the place of the persistent request `key`.
  kActivated,
  kCancelAsked,
  kFinished,
  kInspected,  // Found complete, and left for a wait.
  kFreed,
};

enum class AsyncOutcome : std::uint8_t { kSucceeded, kFailed, kCancelled };

struct AsyncRecord {
  std::uint64_t handle = 0;
  std::uint64_t key = 0;
  // The function that was called. If it is empty, `call` in kMpiCalls with the MpiForm `form`.
  TextId name{};
  std::uint8_t call = 0;
  std::uint8_t form = 0;
  AsyncOutcome outcome{};
  AsyncKind kind{};
  TextId error{};
  // Where an operation was started. Only HDF5 is told the function.
  TextId file{};
  std::uint32_t line = 0;
  TextId function{};

  constexpr bool is_start() const {
    return kind == AsyncKind::kInserted || kind == AsyncKind::kPosted ||
           kind == AsyncKind::kActivated;
  }
};
static_assert(sizeof(AsyncRecord) == 40);

enum class AsyncBinding : std::uint32_t {
  kWalkErrors,
  kClearErrors,
  kIsValid,
  kReleaseId,
  kRequestSpecific,
  kRequestFree,
  kSetCreate,
  kSetClose,
  kSetWait,
  kSetCancel,
  kRegisterInsert,
  kRegisterComplete,
  kMpiErrorString,
  kMpiRequestFree,
  kFirstMpiStarter,
};

constexpr Binding binding(AsyncBinding which, std::uint32_t offset = 0) {
  return binding(kAsyncBindings, static_cast<std::uint32_t>(which) + offset);
}

// The functions that make a request, and that neither the MPI probe nor the I/O probe stands in
// for. The request is their last argument.
struct MpiStarter {
  const char* name;
  int arguments;
  bool is_persistent = false;
};

inline constexpr MpiStarter kMpiStarters[] = {
    {"MPI_Imrecv", 5},
    {"MPI_Imrecv_c", 5},
    {"MPI_Rput", 9},
    {"MPI_Rput_c", 9},
    {"MPI_Rget", 9},
    {"MPI_Rget_c", 9},
    {"MPI_Raccumulate", 10},
    {"MPI_Raccumulate_c", 10},
    {"MPI_Rget_accumulate", 13},
    {"MPI_Rget_accumulate_c", 13},
    {"MPI_Grequest_start", 5},
    {"MPI_Psend_init", 9, true},
    {"MPI_Precv_init", 9, true},
};
inline constexpr std::uint32_t kMpiStarterCount = std::size(kMpiStarters);

}  // namespace mixtrace::protocol
