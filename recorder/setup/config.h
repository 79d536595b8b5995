// The options of a recording. Those that decide what is hooked are in planner::Options.
#pragma once

#include <cstdint>
#include <ctime>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "planner/options.h"
#include "recorder/setup/kernel_config.h"
#include "trace/writer.h"

namespace mixtrace::recorder {

// The `record` outside an MPI launcher, for which the recorder of a rank works.
struct OuterRecorder {
  std::string run;
  std::string fingerprint;  // Of its own trace.
  std::string working_directory;
};

struct Config : planner::Options {
  std::vector<std::string> command;  // The program and its arguments.
  std::string command_line;          // Our own, for `info`.
  std::vector<std::string> words;    // Our own too, for the recorders of MPI ranks.
  std::string version;               // Likewise.
  std::string directory = "uftrace.data";
  KernelConfig kernel;
  bool saves_nothing = false;  // --nop
  // --keep-pid: the process that is to become the program, and the socket on which it waits.
  int kept_pid = 0;
  int kept_pid_socket = -1;
  bool source_lines = false;
  bool quiet = false;  // No closing summary. Warnings stay.
  bool no_randomize_addresses = false;
  bool no_plt_bind = false;
  bool print_time = false;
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

}  // namespace mixtrace::recorder
