// A thread that polls leaves the CPU a thousand times a second, and the exact times of those
// stretches would fill a trace in which the time filter keeps nothing else. Only their sum is ever
// shown. So a run of them is evened out: it keeps its number and sum, and compresses to nearly
// nothing.
#pragma once

#include <vector>

#include "trace/model.h"

namespace mixtrace::recorder {

class PollingRun {
 public:
  // Stretches, and the times between them, must be shorter than `time_filter`.
  explicit PollingRun(trace::Nanos time_filter) : time_filter_(time_filter) {}

  // The thread has had an event of its own. Its next few stretches stay exact.
  void note_own_event() { since_own_event_ = 0; }

  // Whether a run may have it.
  bool is_polling(const trace::Event& out, const trace::Event& back);
  bool is_continued_by(const trace::Event& out) const;
  void add(const trace::Event& out, const trace::Event& back);

  // Entries and exits, within the time of those that were added. Moved exits are estimates.
  std::vector<trace::Event> take();

 private:
  struct Stretch {
    std::uint32_t function = 0;
    trace::Nanos begin = 0, end = 0;
  };

  void even_out();

  const trace::Nanos time_filter_;
  std::uint64_t since_own_event_ = 0;  // Short stretches.
  std::vector<Stretch> stretches_;
};

}  // namespace mixtrace::recorder
