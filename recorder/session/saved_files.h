// What the recorder does to a data directory, apart from writing the trace.
#pragma once

#include <cstdint>
#include <string>

namespace mixtrace::recorder {

// Writes -t to default.opts, where readers and users' scripts look for it.
void save_time_filter(const std::string& directory, std::uint64_t min_duration_ns);

// Under sudo, gives the directory and all in it to the user who ran that.
void give_to_sudo_user(const std::string& directory);

}  // namespace mixtrace::recorder
