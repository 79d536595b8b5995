#pragma once

#include <functional>

namespace mixtrace::cmds {

// While it lives, SIGHUP, SIGINT, SIGQUIT and SIGTERM run `action` before they end the process.
// Several nest, and run innermost first. The action must be async-signal-safe.
//
// The handlers stay installed, so make none before the traced program has run.
class SignalCleanup {
 public:
  explicit SignalCleanup(std::function<void()> action);
  SignalCleanup(const SignalCleanup&) = delete;
  SignalCleanup& operator=(const SignalCleanup&) = delete;
  ~SignalCleanup();

 private:
  static void handle(int signal);

  const std::function<void()> action_;
  const SignalCleanup* const outer_;
};

}  // namespace mixtrace::cmds
