// Statistics by task.
#pragma once

#include <cstdint>
#include <vector>

#include "analysis/call.h"
#include "analysis/scope.h"
#include "analysis/tasks.h"

namespace mixtrace::analysis {

struct TaskRow {
  const Task* task = nullptr;  // One of the scope's.
  std::uint64_t calls = 0;
  Estimates estimated;
  Nanos in_calls = 0;         // Inside shown calls.
  Nanos off_cpu = 0;          // The part of that spent waiting.
  Nanos sampled = 0;          // The part of `in_calls` outside all kept calls.
  std::uint64_t samples = 0;  // Those that `sampled` comes from.
  Nanos lifetime = 0;         // From the first record to the last.

  friend bool operator==(const TaskRow&, const TaskRow&) = default;
};

// One for each task of the scope, in its order.
std::vector<TaskRow> report_tasks(const Scope& scope, unsigned workers);

}  // namespace mixtrace::analysis
