// Samples as a thread has sent them, once they are checked.
#pragma once

#include <cstddef>
#include <string_view>
#include <utility>
#include <vector>

#include "protocol/samples.h"
#include "trace/model.h"

namespace mixtrace::recorder {

struct RawSample {
  trace::Nanos time = 0;
  protocol::SampleHead head;
  std::size_t entry_count = 0;                               // Beyond those that it shares.
  protocol::SampleKind kind = protocol::SampleKind::kStack;  // The others have only a time.
};

struct RawBatch {
  std::vector<RawSample> samples;
  std::vector<protocol::StackEntry> entries;  // Of one sample after another.

  std::size_t bytes() const {
    return samples.size() * sizeof(RawSample) + entries.size() * sizeof(protocol::StackEntry);
  }
};

// Reads the samples of one thread. They come from the traced program, so nothing is trusted.
class RawSampleReader {
 public:
  // Returns false if the bytes are no sample.
  bool add(trace::Nanos time, protocol::SampleKind kind, std::string_view bytes,
           std::uint32_t function_count);
  RawBatch take() { return std::exchange(batch_, {}); }

 private:
  bool add_stack(std::string_view bytes, std::uint32_t function_count);
  bool add_bare_time(protocol::SampleKind kind, std::string_view bytes);

  RawBatch batch_;
  std::size_t depth_ = 0;  // Of the last stack.
  trace::Nanos time_ = 0;
};

}  // namespace mixtrace::recorder
