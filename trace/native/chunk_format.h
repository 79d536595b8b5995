// A chunk keeps what happened apart from when. Loops make the first repeat, so it all but vanishes
// under LZ compression; the second is noise that only entropy coding shrinks.
//
//   kOpenCalls   per call open at the start: function, kind, time since the previous one's entry
//   kOps         per event a varint: kFirstEntryOp + function for a kEntry, or else its kind,
//                followed by its value unless it is an exit
//   kDeltas      per event a byte: nanoseconds since the previous one, or kLongDelta
//   kLongDeltas  per kLongDelta a varint: the nanoseconds
#pragma once

#include <cstdint>

#include "trace/model.h"

namespace mixtrace::trace::native {

constexpr std::uint64_t kFirstEntryOp = 16;
constexpr std::uint8_t kLongDelta = 255;
constexpr std::size_t kMaxOpSize = 6;
constexpr std::size_t kMaxOpenCallSize = 16;

struct ChunkHead {
  StreamId stream{};
  std::uint64_t sequence = 0;  // The number of earlier chunks in the stream.
  Nanos first = 0;
  Nanos duration = 0;
  std::uint32_t event_count = 0;
  std::uint32_t depth_at_start = 0;
  std::uint32_t depth_at_end = 0;

  Nanos last() const { return first + duration; }

  template <typename Fields>
  auto visit(Fields&& fields) {
    return fields(stream, sequence, first, duration, event_count, depth_at_start, depth_at_end);
  }
};

}  // namespace mixtrace::trace::native
