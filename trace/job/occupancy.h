// Whether a trace belongs to a run that goes with ours, and so must not be moved aside.
#pragma once

#include <string>

namespace mixtrace::trace {

constexpr const char* kArrayTaskFile = "array-task";

// One of the runs that a batch system starts from a single script. Both are empty for other runs.
struct ArrayTask {
  std::string array, task;
};

void note_array_task(const std::string& directory, const ArrayTask& ours);
bool is_of_other_task(const std::string& directory, const ArrayTask& ours);

// Of a trace or a job, on any host.
bool is_being_recorded(const std::string& directory);
// Of a job whose first rank has claimed its place, and has yet to write there.
bool is_starting(const std::string& job);

}  // namespace mixtrace::trace
