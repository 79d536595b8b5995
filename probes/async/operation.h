// An operation that one call starts and a later one ends: in an HDF5 event set, or an MPI request.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "trace/model.h"

namespace mixtrace::analysis {

enum class AsyncStatus : std::uint8_t {
  kSucceeded,
  kFailed,
  kCancelled,
  // The program has not learnt how the rest went.
  kFreed,        // It gave the request up.
  kNeverWaited,  // It went on to its end.
  kUnfinished,   // It was killed, or the recording stopped.
};

// Where an operation was started. What is unknown is empty.
struct AsyncOrigin {
  std::string_view function, file;
  std::uint32_t line = 0;
  std::uint32_t path = 0;  // In AsyncLog::paths.
};

struct AsyncOperation {
  std::string_view name;
  AsyncOrigin origin;
  std::string_view ended_by, error;
  trace::StreamId stream{};     // That started it.
  std::uint32_t event_set = 0;  // From 1, in its process. 0 for a request.
  std::uint64_t counter = 0;    // From 0, in its event set or among its process's requests.
  trace::Nanos start = 0, end = 0;
  trace::Nanos duration = 0;  // The time between those that lies in the time range.
  // The part of that in which its thread was not waiting. None if its waits are not in the trace.
  std::optional<trace::Nanos> overlap;
  AsyncStatus status = AsyncStatus::kNeverWaited;

  // If not, `end` is only when the program lost sight of it.
  bool was_seen_to_end() const { return status <= AsyncStatus::kCancelled; }
};

}  // namespace mixtrace::analysis
