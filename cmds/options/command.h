// The commands, and sets of them.
#pragma once

#include <span>
#include <string_view>

namespace mixtrace::cmds {

// One bit each, so that they combine into a CommandSet.
enum CommandId : unsigned {
  kRecord = 1 << 0,
  kReplay = 1 << 1,
  kLive = 1 << 2,
  kReport = 1 << 3,
  kGraph = 1 << 4,
  kInfo = 1 << 5,
  kDump = 1 << 6,
  kTui = 1 << 7,
  kScript = 1 << 8,
  kRecv = 1 << 9,
  kDoctor = 1 << 10,
  kMerge = 1 << 11,
};
using CommandSet = unsigned;

inline constexpr CommandSet kAllCommands = ~0U;
inline constexpr CommandSet kRecording = kRecord | kLive | kDoctor;
inline constexpr CommandSet kReplaying = kReplay | kLive;
inline constexpr CommandSet kAnalysis = kReplaying | kReport | kGraph | kDump | kTui | kScript;

struct Command {
  CommandId id;
  std::string_view name;
  std::string_view operands;
  std::string_view help;
};

std::span<const Command> all_commands();
const Command* find_command(std::string_view name);

}  // namespace mixtrace::cmds
