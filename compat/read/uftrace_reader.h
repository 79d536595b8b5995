#pragma once

#include <memory>
#include <string>

#include "compat/read/open_options.h"

namespace mixtrace::trace::uftrace {

// Reads a directory of uftrace 0.13 to 0.19. Throws DirectoryError.
//
// - A function's address is the first recorded inside it, counted from the start of its module's
//   mapping. Markers and kOffCpu functions are in the module "[event]", with uftrace's event id.
// - Scheduler and task events outside every call are left out, and so is a rename by exec.
// - Streams are in the order of task.txt's timestamps. One starts with the earlier of that and its
//   task's first record from perf, and ends with its last event.
// - A forked child enters its parent's calls, fork included, at the time of its first record.
std::unique_ptr<Reader> open_reader(const std::string& directory, const ReadOptions& options);

}  // namespace mixtrace::trace::uftrace
