// The recorder's interface to the commands.
#pragma once

#include <cstdint>
#include <ctime>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "filter/config.h"
#include "protocol/messages.h"
#include "recorder/kernel/kernel_config.h"
#include "recorder/values/value_config.h"
#include "trace/writer.h"

namespace mixtrace::recorder {

enum class LibraryCalls {
  kNone,        // --no-libcall
  kExecutable,  // Those that the executable makes.
  kNested,      // -l: those of libraries too.
};

// The `record` outside an MPI launcher, for which the recorder of a rank works.
struct OuterRecorder {
  std::string run;
  std::string fingerprint;  // Of its own trace.
  std::string working_directory;
};

struct Config {
  std::vector<std::string> command;  // The program and its arguments.
  std::string command_line;          // Our own, for `info`.
  std::vector<std::string> words;    // Our own too, for the recorders of MPI ranks.
  std::string version;               // Likewise.
  std::string directory = "uftrace.data";
  filter::Config filters;
  ValueConfig values;
  KernelConfig kernel;
  LibraryCalls library_calls = LibraryCalls::kExecutable;
  bool starts_tracing = true;                            // --trace
  std::map<int, protocol::SignalAction> signal_actions;  // --signal
  bool agent = false;
  bool saves_nothing = false;  // --nop
  // --keep-pid: the process that is to become the program, and the socket on which it waits.
  int kept_pid = 0;
  int kept_pid_socket = -1;
  bool python = true;
  bool force = false;
  bool prune = true;
  bool samples = true;  // Not --no-samples. They are taken only under a time filter.
  bool mpi = true;      // Not --no-mpi.
  bool clock_sync = false;
  protocol::TrackSet tracks;
  bool estimate_returns = false;
  bool source_lines = false;
  bool quiet = false;  // No closing summary. Warnings stay.
  bool no_randomize_addresses = false;
  bool no_plt_bind = false;
  bool print_time = false;
  std::uint32_t max_stack = protocol::kDefaultMaxDepth;
  std::uint64_t buffer_size = 0;  // Of a thread's ring; 0 is the default.
  std::uint64_t max_size = 0;
  unsigned writer_threads = 0;  // 0 is the default.
  int writer_priority = 0;      // --rt-prio
  clockid_t clock = CLOCK_MONOTONIC;
  std::string runtime_directory;  // --libmcount-path
  std::optional<OuterRecorder> outer;
  std::optional<std::string> program_path;  // If that is not the first word of `command`.

  bool is_sent = false;  // The directory is temporary, and each rank has its own.
  // Called once the program has been found fit, and before the directory is touched.
  std::function<void(trace::RecordingStart&)> before_start;
  // With the one that the run has been given, which is not `directory` if that is in use.
  std::function<void(const std::string&)> on_directory;
  std::function<std::unique_ptr<trace::Writer>(std::unique_ptr<trace::Writer>)> wrap_writer;
};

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
