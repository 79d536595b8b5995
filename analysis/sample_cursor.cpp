#include "analysis/sample_cursor.h"

#include <algorithm>

namespace mixtrace::analysis {

SampleCursor::SampleCursor(const Scope& scope, StreamId stream)
    : scope_(&scope),
      stream_(stream),
      chunks_(scope.reader().sample_chunks(stream)),
      begin_(scope.range_begin()) {}

void SampleCursor::start_at(Nanos time) { begin_ = std::max(begin_, time); }

const trace::Sample* SampleCursor::peek(Nanos limit) {
  while (next_ == samples_.size()) {
    if (next_chunk_ == chunks_.size() || chunks_[next_chunk_].first >= limit) return nullptr;
    read_chunk();
  }
  return samples_[next_].time < limit ? &samples_[next_] : nullptr;
}

void SampleCursor::read_chunk() {
  const std::size_t index = next_chunk_++;
  next_ = 0;
  // The reader reports a damaged chunk among its gaps.
  if (chunks_[index].last < begin_ || chunks_[index].first > scope_->range_end() ||
      !scope_->reader().read_samples(stream_, index, samples_)) {
    return samples_.clear();
  }
  std::erase_if(samples_, [&](const trace::Sample& sample) {
    return sample.time < begin_ || sample.time > scope_->range_end();
  });
  if (!scope_->has_range()) return;
  for (trace::Sample& sample : samples_) {
    sample.cpu = std::min(sample.cpu, sample.time - scope_->range_begin());
    sample.system = std::min(sample.system, sample.cpu);
  }
}

StackMatcher::Match StackMatcher::match(const Scope& scope, std::span<const Call> open,
                                        trace::StackId stack) {
  const std::vector<trace::StackNode>& stacks = scope.metadata().samples.stacks;
  frames_.clear();
  for (; stack != trace::StackId{}; stack = frames_.back().parent) {
    frames_.push_back(stacks[index_of(stack)]);
  }
  std::reverse(frames_.begin(), frames_.end());

  Match found{.frames = frames_};
  std::size_t program_calls = 0;
  for (std::size_t level = 0; level < open.size(); level++) {
    const FunctionId function = open[level].function;
    if (scope.filters()[index_of(function)].is_event) continue;
    program_calls = level + 1;
    // A function may be inlined in one place and called in another. Only the call can be kept.
    auto frame = std::ranges::find_if(found.frames, [&](const trace::StackNode& node) {
      return node.function == function && node.is_traced;
    });
    if (frame == found.frames.end()) {
      frame = std::ranges::find(found.frames, function, &trace::StackNode::function);
    }
    if (frame != found.frames.end()) found = {level + 1, {frame + 1, found.frames.end()}};
  }
  // A stack without any of the calls has lost its outer part.
  if (found.calls == 0) found.calls = program_calls;
  return found;
}

}  // namespace mixtrace::analysis
