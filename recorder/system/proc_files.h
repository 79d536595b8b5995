// What /proc tells about other processes and about the machine.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "trace/model.h"

namespace mixtrace::recorder {

// Our path for what that process calls `path`.
std::string path_seen_by(int pid, const std::string& path);

// The file that the process has mapped at this address; empty if none.
std::string mapped_file(int pid, std::uint64_t address);

// Empty if it cannot be read.
std::string executable_of(int pid);

// 0 if it cannot be read.
int parent_of(int pid);

// False for a zombie too.
bool is_running(int pid);
bool is_thread_running(int pid, int tid);

// By a signal, and not by a debugger.
bool is_stopped(int pid);

std::vector<int> threads_of(int pid);

// The running processes of this user, not older than `eldest`, that started with this NAME=VALUE
// in their environment.
std::vector<int> processes_with_variable(std::string_view variable, int eldest,
                                         bool pids_may_have_wrapped);

trace::SystemInfo describe_system();

}  // namespace mixtrace::recorder
