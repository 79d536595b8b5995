#pragma once

#include <string>

#include "cmds/options/command.h"

namespace mixtrace::cmds {

// The commands.
std::string usage_text();

// The options of one command, or with null the commands and all options.
std::string help_text(const Command* command);

}  // namespace mixtrace::cmds
