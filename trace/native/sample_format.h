// Samples on disk. They have chunks of their own, so a command that lists calls decodes none.
//
//   kSampleTimes   per sample: nanoseconds since the previous one. They are exact, since a sample
//                  must stay between the same two events.
//   kSampleCpu     per sample: the microseconds since the previous one less its own CPU time, with
//                  the sign folded. That is near 0 while the thread has a CPU to itself.
//   kSampleSystem  per sample: its microseconds in the kernel
//   kSampleStacks  per sample: its stack
//   kSampleLines   per sample: its line
//
// The stacks, source files and lines that they refer to are in tables.dat, a block to a record.
#pragma once

#include <cstddef>
#include <cstdint>

#include "trace/limits.h"
#include "trace/model.h"

namespace mixtrace::trace::native {

constexpr std::size_t kMaxChunkSamples = 8192;
constexpr Nanos kSampleCpuUnit = 1000;

// A block ends once it has this many bytes before compression.
constexpr std::size_t kSampleBlockSize = std::size_t{128} << 10;
constexpr std::size_t kMaxSampleBlockSize = kSampleBlockSize + 3 * kMaxTextSize;

struct SampleChunkHead {
  StreamId stream{};
  std::uint64_t sequence = 0;  // The number of earlier sample chunks in the stream.
  std::uint32_t count = 0;
  Nanos first = 0;
  Nanos duration = 0;

  Nanos last() const { return first + duration; }

  template <typename Fields>
  auto visit(Fields&& fields) {
    return fields(stream, sequence, count, first, duration);
  }
};

}  // namespace mixtrace::trace::native
