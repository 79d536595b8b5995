// Whoever started `record` takes it for the program. So a signal that only we have had is passed
// on, and when the program stops, we do too.
#pragma once

#include <sys/signalfd.h>

#include <chrono>
#include <csignal>
#include <map>
#include <optional>
#include <vector>

#include "recorder/session/group_witness.h"

namespace mixtrace::recorder {

class SignalRelay {
 public:
  // Make it before any thread, in the program's process group and just before the program.
  SignalRelay() = default;
  void program_started(int pid) { program_ = pid; }
  void program_ended() { program_ = 0; }

  // For each that SignalInbox has had.
  void add(const signalfd_siginfo& signal);
  // Must be called again soon unless is_idle().
  void pass_on_due();
  bool is_idle() const { return waiting_.empty(); }

  // If our child has stopped, does not return before it goes on.
  void follow_stop();

  bool has_had_interrupt() const { return has_had_interrupt_; }

 private:
  using TimePoint = std::chrono::steady_clock::time_point;
  struct Waiting {
    int number = 0, sender = 0;
    bool is_for_program = false;
    TimePoint read;
    std::optional<sigval> value;  // From sigqueue.
  };

  struct Witnessed {
    TimePoint time;
    int sender = 0;
  };

  void ask_witness();
  bool is_witnessed(const Waiting& signal);
  void forget(int number);

  GroupWitness witness_;
  int program_ = 0;
  std::vector<Waiting> waiting_;
  std::vector<GroupWitness::Sighting> sightings_;  // That no signal of ours has been paired with.
  std::map<int, Witnessed> last_witnessed_;
  bool has_had_interrupt_ = false;
};

}  // namespace mixtrace::recorder
