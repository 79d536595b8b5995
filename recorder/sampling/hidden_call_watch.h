// Notices when a function that could not be hooked has run for as long as the time filter asks.
// Not thread-safe.
#pragma once

#include <span>
#include <unordered_map>
#include <vector>

#include "recorder/sampling/frame_builder.h"
#include "recorder/services/services.h"

namespace mixtrace::recorder {

class HiddenCallWatch {
 public:
  // A function that a thread's samples have all had, since this time.
  struct Run {
    trace::FunctionId function{};
    trace::Nanos since = 0;
  };

  explicit HiddenCallWatch(Services& services) : services_(services) {}

  // For each sample of the thread that `runs` belong to.
  void note(std::span<const ShownFrame> frames, trace::Nanos time, std::vector<Run>& runs);
  // For a stack that is known to have lasted that long.
  void note_slow(std::span<const ShownFrame> frames);

 private:
  Services& services_;
  std::unordered_map<trace::FunctionId, bool> is_watched_;
};

}  // namespace mixtrace::recorder
