// mixtrace [OPTION...] [COMMAND] [OPTION...] [PROGRAM [ARG...]], by GNU getopt's rules.
#pragma once

#include <string>
#include <vector>

#include "cmds/options.h"

namespace mixtrace::cmds {

// `words` is argv, our own name included. Reads the option files that it names, and has no other
// effect. Throws Error.
Options parse_command_line(const std::vector<std::string>& words);

}  // namespace mixtrace::cmds
