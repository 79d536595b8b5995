// Gives stacks, lines and their files ids in the trace. Not thread-safe.
#pragma once

#include <span>
#include <unordered_map>
#include <vector>

#include "recorder/sampling/frame_builder.h"
#include "trace/writer.h"

namespace mixtrace::recorder {

class StackTable {
 public:
  // A thread's last stack, most of which its next one will share.
  struct Step {
    trace::StackNode node;
    trace::StackId id{};
  };

  explicit StackTable(trace::Writer& writer) : writer_(writer) {}

  trace::StackId id_of(const trace::StackNode& node);
  trace::StackId stack_of(std::span<const ShownFrame> frames, std::vector<Step>& last);
  // Of the innermost frame that has source code.
  trace::LineId line_of(std::span<const ShownFrame> frames);

 private:
  struct Hash {
    std::size_t operator()(const trace::StackNode& node) const;
    std::size_t operator()(const trace::SampledLine& line) const;
  };

  trace::Writer& writer_;
  // A recursive program may never repeat a stack, so only the recent ones are remembered. A stack
  // that returns after it was forgotten gets a second id.
  std::unordered_map<trace::StackNode, trace::StackId, Hash> stacks_, older_stacks_;
  std::unordered_map<const trace::SourceFile*, trace::SourceFileId> files_;
  std::unordered_map<trace::SampledLine, trace::LineId, Hash> lines_;
};

}  // namespace mixtrace::recorder
