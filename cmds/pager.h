#pragma once

#include <sys/types.h>

#include <optional>

#include "cmds/signal_cleanup.h"
#include "utils/unique_fd.h"

namespace mixtrace::cmds {

// Runs $PAGER, or else less. Messages wait until it has ended, so that they stay on the screen.
class Pager {
 public:
  Pager();
  // Waits for the user to leave it.
  ~Pager();

  // Where to write: standard output if the user wants no pager, or none can be started.
  int fd() const { return pipe_ ? pipe_.get() : STDOUT_FILENO; }

 private:
  void finish() const;

  UniqueFd pipe_;
  pid_t pid_ = 0;
  std::optional<SignalCleanup> on_signal_;
};

}  // namespace mixtrace::cmds
