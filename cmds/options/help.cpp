#include "cmds/options/help.h"

#include <fmt/core.h>

#include "cmds/options/option_table.h"

namespace mixtrace::cmds {
namespace {

constexpr std::size_t kHelpColumn = 28;

std::string option_row(const Option& option) {
  std::string left = option.letter != 0 ? fmt::format("  -{}, ", option.letter) : "      ";
  left += fmt::format("--{}", option.name);
  if (!option.alias.empty()) left += fmt::format(", --{}", option.alias);
  if (!option.value.empty()) left += fmt::format("={}", option.value);
  if (left.size() + 2 > kHelpColumn) {
    return fmt::format("{}\n{:{}}{}\n", left, "", kHelpColumn, option.help);
  }
  return fmt::format("{:{}}{}\n", left, kHelpColumn, option.help);
}

std::string overview() {
  std::string text =
      "mixtrace: a function-call tracer\n\n"
      "usage: mixtrace [COMMAND] [OPTION...] [PROGRAM [ARG...]]\n\n"
      "  mixtrace record -P. -t 1ms ./app    keep each call of ./app that takes 1 ms\n"
      "  mixtrace report                     show where the time went\n\n"
      "Commands:\n";
  for (const Command& command : all_commands()) {
    text += fmt::format("  {:10}{}\n", command.name, command.help);
  }
  return text;
}

std::string synopsis(const Command& command) {
  return fmt::format("usage: mixtrace {} [OPTION...]{}{}\n\n{}.\n", command.name,
                     command.operands.empty() ? "" : " ", command.operands, command.help);
}

}  // namespace

std::string usage_text() {
  return overview() + "\n`mixtrace COMMAND --help` lists the options of a command.\n";
}

std::string help_text(const Command* command) {
  std::string text = command != nullptr ? synopsis(*command) : overview();
  for (const OptionGroup& group : option_groups()) {
    std::string rows;
    for (const Option& option : group.options) {
      if (command != nullptr && (option.commands & command->id) == 0) continue;
      rows += option_row(option);
    }
    if (!rows.empty()) text += fmt::format("\n{}:\n{}", group.title, rows);
  }
  return text;
}

}  // namespace mixtrace::cmds
