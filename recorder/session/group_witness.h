// A process that does nothing but stand in our process group, and so in the program's.
//
// Nothing in a signal tells whether it was sent to us alone or to the whole group. But nobody has a
// reason to signal the witness alone, so what reaches it has reached the program too.
#pragma once

#include <chrono>
#include <vector>

#include "utils/unique_fd.h"

namespace mixtrace::recorder {

class GroupWitness {
 public:
  // If it cannot be started, it witnesses nothing.
  GroupWitness();
  GroupWitness(const GroupWitness&) = delete;
  GroupWitness& operator=(const GroupWitness&) = delete;
  ~GroupWitness();

  int pid() const { return pid_; }

  struct Sighting {
    int signal = 0;
    std::chrono::steady_clock::time_point time;  // When it was read, which is after it came.
  };
  // All that it has had since the last such question, in order.
  std::vector<Sighting> take_sightings() const;
  // It sends us SIGCONT once that process is no longer stopped. Returns false if it cannot.
  // The next question ends that.
  bool wake_us_with(int pid) const;

 private:
  int pid_ = -1;
  UniqueFd socket_;
};

}  // namespace mixtrace::recorder
