// How one chunk of a thread's events is stored.
//
// Which function was called, and when, go into separate columns, because they compress in different
// ways. A program's loops make the sequence of functions repeat, so LZ compression all but removes
// it. The times are noise that never repeats, and only entropy coding shrinks them.
//
//   kOpenCalls   per call open at the start: function, kind, time since the previous one's entry
//   kOps         per event 16 bits: kExitOp, kRareOp, or the function of a kEntry
//   kRareOps     per kRareOp: the event's kind and value
//   kDeltas      per event a byte: nanoseconds since the previous one, or kLongDelta
//   kLongDeltas  per kLongDelta: the nanoseconds
//   kPayloadChanges  per event with values: the events since the previous such one, and its
//                payload; see payload_changes.h
//   kEstimatedStarts  per entry whose time is an estimate: the items since the previous such one,
//                where the open calls count first and then the events
//
// With fixed widths the loops need not branch between entries and exits, which no processor can
// predict in a real program.
#pragma once

#include <cstdint>

#include "trace/model.h"

namespace mixtrace::trace::native {

using Op = std::uint16_t;
constexpr Op kExitOp = 0;
constexpr Op kRareOp = 0xffff;
constexpr std::uint8_t kLongDelta = 255;
constexpr std::size_t kMaxRareOpSize = 6;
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
