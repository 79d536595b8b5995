// The recorder's main loop: it serves the traced processes until the last has ended.
#pragma once

#include <sys/resource.h>

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "recorder/session/process_table.h"
#include "recorder/session/signal_relay.h"
#include "recorder/setup/launch.h"
#include "recorder/system/listener.h"

namespace mixtrace::recorder {

struct Outcome {
  // Unknown for a program that runs on after the finish trigger, and maybe under --keep-pid.
  std::optional<int> wait_status;
  rusage usage{};
};

class Supervisor {
 public:
  struct Parts {
    const SignalInbox& signals;
    SignalRelay& relay;
    Listener& listener;
    const Control& control;
    trace::Writer& writer;
    Registry& registry;
    ProcessTable& processes;
  };
  Supervisor(int pid, std::string program_name, Parts parts, bool is_rank);
  Supervisor(const Supervisor&) = delete;
  ~Supervisor();

  Outcome run();

 private:
  using TimePoint = std::chrono::steady_clock::time_point;

  void wait_for_news(std::chrono::milliseconds timeout);
  void read_signals();
  void do_what_is_due();
  void reap_program();
  bool leaves_after_finish();
  void wait_for_descendants();
  void end_recording();
  std::vector<int> descendants();
  void report_stacks(const std::string& heading, int pid, bool aloud = true);

  const int pid_;
  const std::string program_name_;
  const Parts parts_;
  const bool is_rank_;
  const TimePoint started_ = std::chrono::steady_clock::now();
  std::optional<Outcome> outcome_;
  std::optional<TimePoint> stacks_due_, leaving_due_;
  bool asked_to_stop_ = false;
  bool failure_reported_ = false, size_reported_ = false;
};

}  // namespace mixtrace::recorder
