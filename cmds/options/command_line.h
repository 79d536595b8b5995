// mixtrace [OPTION...] [COMMAND] [OPTION...] [PROGRAM [ARG...]], by GNU getopt's rules.
#pragma once

#include <string>
#include <vector>

#include "cmds/options/option_table.h"
#include "cmds/options/options.h"

namespace mixtrace::cmds {

// `words` is argv, our own name included. Reads the option files that it names, and has no other
// effect. Throws Error.
// The options in `saved_file`, a trace's default.opts, come before all others.
Options parse_command_line(const std::vector<std::string>& words,
                           const std::string& saved_file = {});

// The options in such a line and in its option files, not yet understood. Throws Error.
std::vector<Use> scan_options(const std::vector<std::string>& words);

}  // namespace mixtrace::cmds
