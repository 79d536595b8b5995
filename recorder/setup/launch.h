// Starts the program with the runtime injected, and otherwise as our own caller would have.
#pragma once

#include <csignal>
#include <string>
#include <vector>

#include "recorder/setup/config.h"
#include "recorder/setup/program.h"
#include "utils/unique_fd.h"

namespace mixtrace::recorder {

// While this lives, the signals that concern a recording wait in a descriptor. Make it before any
// thread, so that all of them block those signals.
class SignalInbox {
 public:
  SignalInbox();
  SignalInbox(const SignalInbox&) = delete;
  SignalInbox& operator=(const SignalInbox&) = delete;
  ~SignalInbox();

  int fd() const { return fd_.get(); }
  // Puts back what our caller gave us.
  void restore() const;

 private:
  sigset_t original_mask_{};
  struct sigaction original_child_action_ {};
  UniqueFd fd_;
};

// NAME=VALUE, by which a process finds the recorder.
std::string socket_variable(const std::string& socket_name);

struct Invocation {
  std::vector<std::string> arguments;
  std::vector<std::string> variables;  // NAME=VALUE, beyond those that the runtime needs.
  std::string handover;                // For the ranks that it may start: see encode_handover().
  bool is_traced = true;               // Else it only hands the runtime on.
};

// Returns its pid. Throws Error.
int launch(const Config& config, const Program& program, Invocation invocation,
           const std::string& runtime, const std::string& socket_name, const SignalInbox& signals);

}  // namespace mixtrace::recorder
