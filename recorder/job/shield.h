// Keeps a rank's recorder alive when the launcher kills the rank.
//
// Launchers kill a rank's whole process group, and MPICH's does so with SIGKILL and no warning. So
// the process that the launcher started stays behind as a front, in one group with the program,
// and the recorder is a child of it in a group of its own. The front passes on signals and the exit
// status. If it is killed, the program is killed too, as it would have been untraced.
#pragma once

#include <thread>

#include "utils/unique_fd.h"

namespace mixtrace::recorder {

class Shield {
 public:
  // Returns in the child only. Make it before any thread. Throws Error.
  Shield();
  Shield(const Shield&) = delete;
  Shield& operator=(const Shield&) = delete;
  ~Shield();

  // Once the program has started in the front's group.
  void raise(int program_pid);

 private:
  UniqueFd front_;  // Comes to its end when the front dies.
  UniqueFd stop_;
  std::thread watcher_;
};

}  // namespace mixtrace::recorder
