// What the entries of a sampled stack stand for, each taken by itself.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "filter/rule_set.h"
#include "protocol/samples.h"
#include "trace/samples.h"

namespace mixtrace::recorder {

struct SampledFunction {
  enum class Kind : std::uint8_t {
    kNative,
    kModule,  // Stands for all of a module's code that has no symbol.
    kLibraryCall,
    kPython,
  };

  trace::FunctionId id{};
  Kind kind = Kind::kNative;
  bool is_in_runtime = false;
  std::string symbol;
  std::span<const std::string_view> aliases;
  // Of the name in the simple style, which clones and inlined copies share with the function.
  std::size_t name_hash = 0;
  // Next to a frame of the same name, they are no call of their own.
  bool is_thunk = false, is_part = false;
  const trace::SourceFile* python_source = nullptr;

  // What the filters go by, and what they say.
  const filter::ModuleRef* module = nullptr;
  std::uint32_t size = 0;
  std::string file;
  protocol::FunctionRule rule;
};

struct Frame {
  const SampledFunction* function = nullptr;
  const trace::SourceFile* file = nullptr;  // Null if it has no source.
  std::uint32_t line = 0;
};

// One instruction.
struct Code {
  // Its function and those inlined there, outermost first. Code that never shows has none.
  std::vector<Frame> frames;
  bool is_folded = false;       // Inside a runtime, so it has no frames of its own.
  bool is_c_library = false;    // Where threads start, and signal handlers return.
  bool is_interpreter = false;  // CPython.
  bool is_evaluator = false;    // Its loop that runs Python code.
  bool is_monitoring = false;   // Its functions that deliver the events of sys.monitoring.
};

struct StackStep {
  protocol::StackEntry entry;
  const Code* code = nullptr;             // Of an address.
  const SampledFunction* call = nullptr;  // Of a call.
};

}  // namespace mixtrace::recorder
