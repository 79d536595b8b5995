// Reads the samples of one stream in time order, for the walk to merge with the stream's events.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "analysis/call.h"
#include "analysis/scope.h"
#include "trace/samples.h"

namespace mixtrace::analysis {

class SampleCursor {
 public:
  // Has no samples.
  SampleCursor() = default;
  // Has those within the scope's time range.
  SampleCursor(const Scope& scope, StreamId stream);

  bool is_empty() const { return chunks_.empty(); }
  // Passes over all that are earlier. The caller must not have taken any yet.
  void start_at(Nanos time);

  // The next one, if it is earlier than `limit`; else null. Valid until pop().
  const trace::Sample* peek(Nanos limit);
  void pop() { next_++; }

 private:
  void read_chunk();

  const Scope* scope_ = nullptr;
  StreamId stream_{};
  std::span<const trace::ChunkInfo> chunks_;
  Nanos begin_ = 0;
  std::size_t next_chunk_ = 0;
  std::vector<trace::Sample> samples_;
  std::size_t next_ = 0;
};

// Where the open calls of a thread are in one of its samples.
class StackMatcher {
 public:
  struct Match {
    std::size_t calls = 0;                     // How many of the open calls lie around the frames.
    std::span<const trace::StackNode> frames;  // Outermost first. Valid until the next match().
  };

  // The open calls, outermost first, should be a subsequence of the stack. One that is missing is
  // passed over: its start or its end was an estimate, or it is an event of the kernel.
  Match match(const Scope& scope, std::span<const Call> open, trace::StackId stack);

 private:
  std::vector<trace::StackNode> frames_;
};

}  // namespace mixtrace::analysis
