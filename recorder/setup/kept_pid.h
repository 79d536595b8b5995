// --keep-pid: this process becomes the program, and another records it.
//
// The recorder is not left as the program's child, where the program's own wait() would find it.
// So it cannot wait for the program either, and may never learn its exit status.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "recorder/setup/config.h"

namespace mixtrace::recorder {

// Runs `work` in the new process, which must come to launch() with the config that it is given.
// Returns, with the status of `work`, only if it never does. There must be no other thread yet.
int keep_pid(Config config, const std::function<int(const Config&)>& work);

// For launch(): tells the waiting process to become the program.
void release_kept_process(const Config& config, const std::string& path,
                          const std::vector<std::string>& arguments,
                          const std::vector<std::string>& environment);

// Whether a process that is not our child has ended. Sets the status if that can still be had.
bool has_ended(int pid, std::optional<int>& wait_status);

}  // namespace mixtrace::recorder
