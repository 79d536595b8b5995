// What the viewers share. Each shows a thread as one lane, so they take threads one at a time:
// that needs no merge by time, and holds one chunk in memory however many threads there are.
#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>

#include "analysis/scope.h"
#include "analysis/timeline.h"
#include "utils/progress.h"
#include "views/common/remarks.h"
#include "views/common/steps.h"

namespace mixtrace::views {

// Stands where records are missing.
inline constexpr std::string_view kLostName = "[lost records]";

// "rank 1: pic", or "pic" outside a job.
std::string process_label(const analysis::Task& task);
// The same with the thread's id.
std::string thread_label(const analysis::Task& task);

// Messages belong to no function, so of all filters only those of time apply to them.
bool is_in_view(const analysis::Scope& scope, trace::Nanos time);

class ThreadSteps {
 public:
  ThreadSteps(const analysis::Scope& scope, const Output& out) : scope_(scope), out_(out) {
    if (!out.interactive()) progress_.emplace("exporting", scope.event_count());
  }

  // Calls visit(step, time) for each step of the task. That time never decreases, even across exec.
  template <typename Visit>
  void read(const analysis::Task& task, const Visit& visit) {
    trace::Nanos time = 0;
    for (const trace::StreamId& stream : task.streams) {
      analysis::Timeline timeline(scope_, {&stream, 1}, progress_ ? &*progress_ : nullptr);
      drain(timeline, out_, shown_, [&](const analysis::Step& step) {
        time = std::max(time, step.time);
        visit(step, time);
      });
    }
  }

  // Erases the progress line.
  Shown finish() {
    progress_.reset();
    return shown_;
  }

 private:
  const analysis::Scope& scope_;
  const Output& out_;
  std::optional<Progress> progress_;
  Shown shown_;
};

}  // namespace mixtrace::views
