#include "cmds/options/command.h"

namespace mixtrace::cmds {
namespace {

constexpr Command kCommands[] = {
    {kRecord, "record", "PROGRAM [ARG...]", "Run a program and save its trace"},
    {kReplay, "replay", "", "Print the calls in time order"},
    {kLive, "live", "PROGRAM [ARG...]", "Record and replay in one go (the default)"},
    {kReport, "report", "", "Print statistics per function or task"},
    {kGraph, "graph", "[FUNCTION]", "Print the merged call tree"},
    {kInfo, "info", "", "Describe a recording"},
    {kDoctor, "doctor", "PROGRAM", "Say what would be traced, what not, and why"},
    {kMerge, "merge", "DIR...", "Join the ranks of an MPI job from several disks"},
    {kDump, "dump", "", "Print raw records, or export them"},
    {kTui, "tui", "", "Browse a recording in the terminal"},
    {kScript, "script", "[ARG...]", "Feed the calls to a script"},
    {kRecv, "recv", "", "Store recordings sent over the network"},
};

}  // namespace

std::span<const Command> all_commands() { return kCommands; }

const Command* find_command(std::string_view name) {
  for (const Command& command : kCommands) {
    if (command.name == name) return &command;
  }
  return nullptr;
}

}  // namespace mixtrace::cmds
