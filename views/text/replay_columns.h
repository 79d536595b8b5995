// The part of a replay row that stands left of the bar.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "analysis/scope.h"
#include "analysis/timeline.h"

namespace mixtrace::views {

class ReplayColumns {
 public:
  enum class Kind { kDuration, kRank, kTid, kAddress, kTime, kDelta, kElapsed, kTask, kModule };

  // The columns that -f asks for. Throws Error.
  static std::vector<Kind> choose(const std::optional<std::string>& option,
                                  const std::optional<analysis::TimeRange>& range,
                                  bool is_job = false);

  ReplayColumns(const analysis::Scope& scope, std::vector<Kind> kinds, bool colour);

  // Up to the word FUNCTION; empty if there are no columns.
  std::string header() const;
  std::string blanks() const;

  // Writes at most longest() bytes, the bar included, and returns the end. Rows must come in order.
  char* put(char* to, const analysis::Step& step, trace::Nanos duration);
  std::size_t longest() const { return longest_; }

  // Numbers the tasks in the order in which this is first asked about them.
  std::uint32_t order_of_task(trace::StreamId stream);
  bool same_task(trace::StreamId a, trace::StreamId b) const {
    return task_of_stream_[index_of(a)] == task_of_stream_[index_of(b)];
  }

 private:
  struct TaskState {
    std::string rank;
    std::string tid;
    std::optional<trace::Nanos> previous_row;
    std::optional<std::uint32_t> order;
  };

  char* put_address(char* to, const analysis::Step& step, trace::Nanos duration) const;
  char* put_task_name(char* to, const analysis::Step& step) const;
  char* put_module(char* to, const analysis::Step& step) const;

  const analysis::Scope& scope_;
  std::vector<Kind> kinds_;
  bool colour_;
  trace::Nanos time_zero_ = 0;
  std::size_t longest_ = 0;
  std::vector<TaskState> tasks_;
  std::vector<std::uint32_t> task_of_stream_;
  std::uint32_t tasks_seen_ = 0;
  std::vector<std::vector<trace::FormerName>> task_names_;  // By stream, as cells.
  std::vector<std::string> module_names_;
};

}  // namespace mixtrace::views
