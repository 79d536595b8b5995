// Carries the options of a `record` outside the launcher to the recorder of each rank. See
// protocol/launchers.h.
#pragma once

#include <string>
#include <vector>

#include "recorder/setup/config.h"

namespace mixtrace::recorder {

struct Handover {
  OuterRecorder outer;
  std::string directory;  // As typed.
  std::string command_line;
  std::vector<std::string> words;  // Our own command line, up to the program.
};

// What follows the socket's name in its variable; empty if it would be too long for a variable.
std::string encode_handover(const Handover& handover);

// What the runtime has told the recorder of a rank.
struct HandedRank {
  Handover handover;
  std::string program_path;
  std::vector<std::string> command;
};

// From our argv. It also restores the user's own LD_PRELOAD. Throws Error.
HandedRank receive_handover(const std::vector<std::string>& arguments);

// The launcher's command line, with whatever it needs to pass our variables to other hosts.
std::vector<std::string> with_forwarding(std::vector<std::string> command,
                                         const std::string& real_path,
                                         std::vector<std::string>& variables);

}  // namespace mixtrace::recorder
