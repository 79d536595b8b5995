// The manual pages and the shells' completions, made from the tables of commands and options.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "cmds/options/option_table.h"

namespace mixtrace::cmds {

// mixtrace(1) without a command.
std::string manual_page(const Command* command);
std::string bash_completion();
std::string zsh_completion();

// Those that take effect in it.
std::vector<const Option*> options_of(const Command& command);
// The words that the option takes in that command. Empty if it is not a choice among words.
std::vector<std::string> choices_of(const Option& option, const Command& command);

}  // namespace mixtrace::cmds
