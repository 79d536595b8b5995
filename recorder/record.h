// The recorder's interface to the commands. Each of its folders uses only those listed before it:
//
//   system/    the clock, limits, /proc, and the sockets and memory shared with the runtime
//   setup/     the options; finding, checking and starting the program
//   kernel/    perf and tracefs
//   process/   one traced process seen from outside: its modules and its stacks
//   services/  answers to the runtime's questions about code, with the planner's help
//   sampling/  timers, and the naming of samples
//   rings/     from the rings and the ledger into the trace
//   session/   the main loop, the table of processes, and what the user is told at the end
//   job/       one recorder for each MPI rank
//   network/   --host and recv
#pragma once

#include <string>

#include "recorder/setup/config.h"

namespace mixtrace::recorder {

// A shell ends its loop or script after Ctrl-C only if the command has died of SIGINT. This status
// tells main() to do so.
inline constexpr int kInterrupted = -2;

// Runs the program and writes its trace. Returns the program's exit code, 128 + N for signal N, or
// kInterrupted.
// Throws Error if it cannot start, and trace::DirectoryError if the data directory is the cause.
int record(const Config& config);

// --list-event. The command may be empty. Throws Error.
std::string list_events(const Config& config);

// What record() would do, as text, found without running the program. `ready` tells whether
// record() would start it.
struct Diagnosis {
  std::string text;
  bool ready = false;
};
Diagnosis diagnose(const Config& config);

}  // namespace mixtrace::recorder
