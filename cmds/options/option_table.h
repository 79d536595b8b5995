// The one table of options. Parsing and help are both driven by it.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "cmds/options/command.h"
#include "views/table/topic.h"

namespace mixtrace::cmds {

struct Options;

// What other parts of the program need to know of an option. One bit each.
enum Trait : unsigned {
  // It changes only the selection, so the TUI can take it without opening the trace anew.
  kIsFilter = 1 << 0,
  // A recording has applied it for good, so `live` leaves it out when it replays.
  kActsOnce = 1 << 1,
  kGoesToAgent = 1 << 2,  // `live -p` sends it to a running recording.
  // It makes us read, write or run something. A trace may come from anyone, so its default.opts
  // cannot give such an option.
  kReachesOutside = 1 << 3,
  kNamesOptionFile = 1 << 4,  // The parser follows it by itself.
  kChoosesRanks = 1 << 5,
};

struct Option {
  std::string_view name;
  char letter = 0;
  std::string_view value;  // Its name in the help. Empty for a flag.
  CommandSet commands;     // Where it has a meaning. Other commands accept and ignore it.
  std::string_view help;
  // Throws BadValue.
  void (*apply)(Options& options, std::string_view value);
  unsigned traits = 0;
  std::string_view alias;               // Another long name.
  const views::Topic* topic = nullptr;  // The option adds it to Options::topics.

  bool has(Trait trait) const { return (traits & trait) != 0; }
};

// One appearance of an option.
struct Use {
  const Option* option;
  std::string spelling;  // "-t" or "--time-filter".
  std::string value;
};

struct OptionGroup {
  std::string_view title;
  std::span<const Option> options;
};

std::span<const OptionGroup> option_groups();

}  // namespace mixtrace::cmds
