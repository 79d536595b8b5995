#include "views/viewers/tracks.h"

#include <fmt/core.h>

namespace mixtrace::views {

std::string process_label(const analysis::Task& task) {
  return task.rank == trace::kNoRank ? task.name : fmt::format("rank {}: {}", task.rank, task.name);
}

std::string track_label(const analysis::Task& task) {
  return fmt::format("{} [{}]", process_label(task), task.tid);
}

std::string_view origin_remark(analysis::Origin origin) {
  using analysis::Origin;
  if (origin == Origin::kCalled) return {};
  if (origin == Origin::kResumed) return "resumed";
  return origin == Origin::kForked ? "before fork" : "earlier";
}

std::string_view ending_remark(analysis::Ending ending) {
  using analysis::Ending;
  switch (ending) {
    case Ending::kReturned:
      return {};
    case Ending::kEstimated:
      return "estimated";
    case Ending::kAbandoned:
      return "left without returning";
    case Ending::kUnfinished:
      return "unfinished";
    case Ending::kReplaced:
      return "exec";
    case Ending::kCutOff:
      return "records lost";
    case Ending::kUnrecorded:
    case Ending::kOutOfView:
      return "tracing off";
  }
  return {};
}

bool is_in_view(const analysis::Scope& scope, trace::Nanos time) {
  return time >= scope.range_begin() && time <= scope.range_end() &&
         scope.is_tracing_before(time + 1);
}

}  // namespace mixtrace::views
