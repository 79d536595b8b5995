// The one table of options. Parsing and help are both driven by it.
#pragma once

#include <span>
#include <string_view>

#include "cmds/options/command.h"

namespace mixtrace::cmds {

struct Options;

struct Option {
  std::string_view name;
  char letter = 0;
  std::string_view value;  // Its name in the help. Empty for a flag.
  CommandSet commands;     // Where it has a meaning. Other commands accept and ignore it.
  std::string_view help;
  // Throws BadValue.
  void (*apply)(Options& options, std::string_view value);
  std::string_view alias;  // Another long name.
};

struct OptionGroup {
  std::string_view title;
  std::span<const Option> options;
};

std::span<const OptionGroup> option_groups();

// The option that the parser follows by itself.
inline constexpr std::string_view kOptionFile = "opt-file";

}  // namespace mixtrace::cmds
