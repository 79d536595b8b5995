// What the I/O probe puts into the ledger and into track records; see protocol/tracks.h.
#pragma once

#include <cstddef>
#include <cstdint>

#include "probes/io/calls.h"
#include "protocol/tracks.h"

namespace mixtrace::protocol {

inline constexpr Track kIoTrack{1};

// The TextId of a text, or of an IoJoinedName. 0 if it is unknown.
using IoName = std::uint32_t;
// Stands for the files and objects that a process has met too late to get tallies of their own.
inline constexpr IoName kIoOtherNames = ~IoName{0};

enum class IoJoint : std::uint8_t { kPath, kAttribute };

// A name that is relative to another. It starts with a zero byte, as no other text does.
struct IoJoinedName {
  std::uint8_t zero = 0;
  IoJoint joint{};
  std::uint16_t padding = 0;
  IoName parent = 0, rest = 0;
};

enum class IoDirection : std::uint8_t { kNone, kRead, kWrite, kMap };

// All but POSIX have calls inside theirs.
inline constexpr std::size_t kIoUpperApis = static_cast<std::size_t>(IoApi::kPosix);

// Class N has the sizes from 2^(N-1) up to, but without, 2^N. Class 0 has only 0.
constexpr std::uint8_t io_size_class(std::uint64_t bytes) {
  return static_cast<std::uint8_t>(bytes == 0 ? 0 : 64 - __builtin_clzll(bytes));
}
inline constexpr std::size_t kIoSizeClasses = 65;

// What tells calls apart, besides their thread and the path to the outermost I/O call.
struct IoKey {
  IoFunction within[kIoUpperApis] = {};  // The calls that it serves, by API.
  IoFunction function;
  IoDirection direction = IoDirection::kNone;
  std::uint8_t size_class = 0;
  std::uint8_t is_sized = 1;
  std::uint8_t has_failed = 0;
  std::uint8_t is_stacked = 0;  // A connector's callback, called by another connector.
  std::uint8_t padding = 0;
  IoName file = 0;
  IoName object = 0;        // In the HDF5 file: its own, or that of the call that it serves.
  std::uint32_t error = 0;  // errno in the C library, and a name elsewhere.
  IoName connector = 0;     // "OUTER/INNER" where they are stacked.
};
static_assert(sizeof(IoKey) == sizeof(TallyKey));

// Tallies with an IoKey. A call to several files or datasets is a request to each.
inline constexpr EntryType kIoTally{kIoTrack, 0};
enum IoCounter : std::uint8_t { kIoCallsMade, kIoRequests, kIoBytes, kIoTicks };

// A record at the start of a call.
inline constexpr EntryType kIoIntervalRecord{kIoTrack, 1};
struct IoInterval {
  IoKey key;
  std::uint64_t ticks = 0, bytes = 0;
  std::uint64_t ends_short_calls = 0;  // From here on, only slow calls of its tally have a record.
};

// The bytes that a process has moved so far. The words of the key are the API and the direction.
inline constexpr EntryType kIoTotal{kIoTrack, 2};
enum IoTotalCounter : std::uint8_t { kIoTotalBytes, kIoChangedAt, kIoSampledAt };

// A record of that total as it changes, and of what it has been since its previous change.
inline constexpr EntryType kIoSampleRecord{kIoTrack, 3};
struct IoSample {
  std::uint32_t api = 0, direction = 0;
  std::uint64_t bytes = 0, bytes_before = 0, ticks_unchanged = 0;
};

// Stdio and connectors pass on bytes that another call of their layer moves.
constexpr bool is_relay(IoApi api) { return api == IoApi::kStdio || api == IoApi::kVol; }

}  // namespace mixtrace::protocol
