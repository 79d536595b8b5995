// Samples of the threads' stacks, which tell where the time of the calls that -t drops has gone.
//
// They are stored apart from the events, by stream and in time order. Each holds the whole stack,
// so the kept calls that are open at its time are among its frames, in their order.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "trace/model.h"

namespace mixtrace::trace {

// Each indexes its table in SampleTables. 0 is the empty stack, the unknown file, the unknown line.
enum class StackId : std::uint32_t {};
enum class SourceFileId : std::uint32_t {};
enum class LineId : std::uint32_t {};

// A stack is its parent's and one more frame. Inlined functions are frames too.
struct StackNode {
  StackId parent{};  // Lower than its own id.
  FunctionId function{};
  bool is_traced = false;  // The frame is a call that would be kept, were it long enough.

  friend bool operator==(const StackNode&, const StackNode&) = default;
};

struct SourceFile {
  std::string name;  // As reports show it.
  std::string path;  // Where it was when the program was built or run.

  friend bool operator==(const SourceFile&, const SourceFile&) = default;
};

struct SampledLine {
  FunctionId function{};  // The innermost frame of the sample's stack that has source code.
  SourceFileId file{};
  std::uint32_t line = 0;

  friend bool operator==(const SampledLine&, const SampledLine&) = default;
};

struct SampleTables {
  std::vector<StackNode> stacks = std::vector<StackNode>(1);
  std::vector<SourceFile> files = std::vector<SourceFile>(1);
  std::vector<SampledLine> lines = std::vector<SampledLine>(1);
};

struct Sample {
  Nanos time = 0;
  Nanos cpu = 0;     // The thread's CPU time that it stands for. Stored to the microsecond.
  Nanos system = 0;  // The part of that in the kernel.
  StackId stack{};
  LineId line{};

  friend bool operator==(const Sample&, const Sample&) = default;
};

}  // namespace mixtrace::trace
