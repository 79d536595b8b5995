// uftrace's `info` and `task.txt`.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "trace/model.h"

namespace mixtrace::trace::uftrace {

// The rest of a longer text file is not read.
constexpr std::size_t kMaxTextFileSize = std::size_t{1} << 30;

struct RecordingInfo {
  RecordingStart start;
  RecordingEnd end;
  std::vector<std::int32_t> tids;
  unsigned word_size = 8;
  bool has_kernel_records = false;
  bool has_perf_records = false;
  std::string builtin_arguments, builtin_returns;  // NAME@SPEC,...;...
  std::string builtin_enums;
};

// Throws DirectoryError.
RecordingInfo read_info(const std::string& directory);

struct TaskList {
  struct Task {
    std::int32_t pid = 0;
    std::int32_t parent_pid = 0;  // Only for a forked child.
    Nanos start = 0;
  };
  struct Library {
    std::string session;
    std::string path;
    std::uint64_t base = 0;
    Nanos time = 0;
  };

  std::vector<Session> sessions;  // By start time, without mappings.
  std::map<std::int32_t, Task> tasks;
  std::vector<Library> libraries;  // By time.
};

// Throws DirectoryError unless there is a session.
TaskList read_task_list(const std::string& directory);

}  // namespace mixtrace::trace::uftrace
