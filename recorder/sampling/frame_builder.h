// Turns the steps of a sampled stack into the frames that the user sees. docs/symbols.md has the
// rules. It knows nothing of files or traces, and works in three passes:
//
//   arrange   gives each traced call its place among the addresses, or merges it with one
//   fold      replaces the insides of a runtime by the call that entered it
//   filter    runs the recording's filters
#pragma once

#include <span>
#include <vector>

#include "recorder/sampling/code.h"

namespace mixtrace::recorder {

struct ShownFrame : Frame {
  bool is_traced = false;
};

// Few instructions ever need these names, so they are made on demand.
class RuntimeNames {
 public:
  virtual ~RuntimeNames() = default;

  // The call by which folded code was reached, or null if it is not to be shown. `caller` is the
  // call instruction outside the runtime; it is null after a tail call or a signal.
  virtual const SampledFunction* entrance(const Code* caller, const Code& inside) = 0;
  virtual const SampledFunction& module_of(const Code& inside) = 0;
};

class FrameBuilder {
 public:
  explicit FrameBuilder(RuntimeNames& names) : names_(names) {}

  // Outermost first. The result is valid until the next call.
  std::span<const ShownFrame> build(std::span<const StackStep> steps, std::uint32_t python_line,
                                    const protocol::FilterSettings& filters);

 private:
  enum class Tracing : std::uint8_t { kNone, kTraced, kFiltered };

  struct Item {
    Frame frame;                  // Without a function for folded code.
    const Code* code = nullptr;   // Null for a call that no address has matched.
    bool is_interrupted = false;  // The thread is at that code, and has not made a call from it.
    Tracing tracing = Tracing::kNone;
  };

  void list_native_items(std::span<const StackStep> addresses);
  void arrange(std::span<const StackStep> calls);
  std::size_t find_match(const SampledFunction& call, std::size_t from) const;
  void fold(const Item& item);
  void join_pieces();
  void set_python_line(std::uint32_t line);
  void filter(const protocol::FilterSettings& filters);

  RuntimeNames& names_;
  std::vector<Item> native_;  // Of the addresses inside one run of calls.
  std::vector<Item> folded_;
  Item previous_;               // The last to reach fold().
  const Code* root_ = nullptr;  // Stands for a stack that never leaves the runtimes.
  std::vector<ShownFrame> shown_;
};

}  // namespace mixtrace::recorder
