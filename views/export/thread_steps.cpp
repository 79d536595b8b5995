#include "views/export/thread_steps.h"

#include <fmt/core.h>

namespace mixtrace::views {

std::string process_label(const analysis::Task& task) {
  return task.rank == trace::kNoRank ? task.name : fmt::format("rank {}: {}", task.rank, task.name);
}

std::string thread_label(const analysis::Task& task) {
  return fmt::format("{} [{}]", process_label(task), task.tid);
}

bool is_in_view(const analysis::Scope& scope, trace::Nanos time) {
  return time >= scope.range_begin() && time <= scope.range_end() &&
         scope.is_tracing_before(time + 1);
}

}  // namespace mixtrace::views
