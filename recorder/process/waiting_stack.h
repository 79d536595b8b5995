// A thread that is blocked gets no ticks, and marks its calls only when the wait ends. If it hangs
// or is killed, that never happens. So the recorder finds its resting calls from outside.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "protocol/ring.h"
#include "recorder/process/image.h"
#include "trace/model.h"

namespace mixtrace::recorder {

// The hooked functions and library calls on the stack of a thread that is in this wait, outermost
// first, whether they rest or not.
std::vector<trace::FunctionId> find_hooked_calls(int pid, const Image& image,
                                                 const protocol::Wait& wait);

// Of one thread.
class WaitingStack {
 public:
  using Finder = std::function<std::vector<trace::FunctionId>(const protocol::Wait&)>;

  // Adds the calls that the thread has not marked yet to `held`, which continue `logged`.
  void complete(const protocol::Wait& wait, trace::Nanos since, trace::Nanos now,
                const Finder& find, std::span<const trace::OpenCall> logged,
                std::vector<trace::OpenCall>& held);

 private:
  trace::Nanos unwound_wait_ = 0;  // Its start.
  std::vector<trace::FunctionId> on_stack_;
  // Unwinding is costly, so a thread that waits often and lacks nothing is asked ever less.
  trace::Nanos patience_ = 100'000'000;
};

// The merging itself. Returns whether any call was missing.
bool add_missing_calls(std::span<const trace::FunctionId> on_stack, trace::Nanos since,
                       std::span<const trace::OpenCall> logged, std::vector<trace::OpenCall>& held);

}  // namespace mixtrace::recorder
