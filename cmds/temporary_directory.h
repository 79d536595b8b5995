#pragma once

#include <string>

namespace mixtrace::cmds {

// A new private directory in $TMPDIR, /tmp or the working directory, whichever can take it.
class TemporaryDirectory {
 public:
  // Throws trace::DirectoryError.
  TemporaryDirectory();
  TemporaryDirectory(const TemporaryDirectory&) = delete;
  TemporaryDirectory& operator=(const TemporaryDirectory&) = delete;
  ~TemporaryDirectory() { remove(); }

  const std::string& path() const { return path_; }

  // With all that is in it. Async-signal-safe.
  void remove() const;

 private:
  std::string path_;
};

}  // namespace mixtrace::cmds
