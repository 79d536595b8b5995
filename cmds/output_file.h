#pragma once

#include <optional>
#include <string>

#include "cmds/signal_cleanup.h"
#include "utils/unique_fd.h"

namespace mixtrace::cmds {

// The file of -o. It appears whole or not at all: until keep(), an earlier one stays as it is.
// A pipe, a device or a symbolic link is written directly.
class OutputFile {
 public:
  // Throws Error.
  explicit OutputFile(std::string path);
  ~OutputFile();

  int fd() const { return fd_.get(); }
  // Throws Error.
  void keep();

 private:
  const std::string path_;
  std::string draft_;  // Empty if there is none.
  std::optional<SignalCleanup> on_signal_;
  UniqueFd fd_;
};

}  // namespace mixtrace::cmds
