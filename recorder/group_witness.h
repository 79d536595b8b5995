// A process that does nothing but stand in our process group, and so in the program's.
//
// Nothing in a signal tells whether it was sent to us alone or to the whole group. But nobody has a
// reason to signal the witness alone, so what reaches it has reached the program too.
#pragma once

#include <cstdint>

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

  // Whether it has had this signal since the last such question.
  bool has_had(int signal) const;
  // It sends us SIGCONT once that process is no longer stopped. Returns false if it cannot.
  bool wake_us_with(int pid) const;

 private:
  int pid_ = -1;
  UniqueFd socket_;
};

}  // namespace mixtrace::recorder
