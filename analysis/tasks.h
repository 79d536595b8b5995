// Threads as the user knows them: a task keeps its id across exec, where its stream ends.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "trace/model.h"
#include "trace/reader.h"

namespace mixtrace::analysis {

struct Task {
  std::int32_t tid = 0;
  std::int32_t pid = 0;
  std::int32_t parent_pid = 0;
  std::int32_t rank = trace::kNoRank;
  std::string name;  // The last that it had.
  trace::Nanos start = 0;
  bool began_session = false;
  std::vector<trace::StreamId> streams;  // In time order. All but the last end in exec.

  bool is_process() const { return tid == pid; }
};

// By rank and thread id, and by time where an id was reused.
std::vector<Task> list_tasks(const trace::Metadata& metadata);

// The library calls that return twice, and those that start another program.
bool is_fork(const trace::Function& function);
bool is_exec(const trace::Function& function);

}  // namespace mixtrace::analysis
