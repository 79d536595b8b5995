// What the commands that run a program share.
#pragma once

#include <functional>

#include "cmds/options/options.h"

namespace mixtrace::cmds {

// Runs `command`; under --keep-pid in another process, as this one is to become the program.
int run_with_pid_choice(const Options& options, const std::function<int(const Options&)>& command);

// -p: sends the filters to the agent of a recording that is under way.
int run_agent_client(const Options& options);

}  // namespace mixtrace::cmds
