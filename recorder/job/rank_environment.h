// What a launcher tells a process about its place in an MPI job.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "trace/job/layout.h"

namespace mixtrace::recorder {

struct RankEnvironment {
  enum Launcher { kOpenMpi, kPmi, kSlurm };

  Launcher launcher = kOpenMpi;
  std::int32_t rank = 0;
  std::int32_t count = 0;        // Of all ranks; 0 if unknown.
  std::int32_t local_count = 0;  // Of those on this host; likewise.
  trace::JobIdentity identity;   // The same in all of them.
  bool is_unique = false;        // No other run has this identity.
};

// Of this process. A batch script and an interactive shell under Slurm are no ranks.
// `launched` is the process that the launcher started, if we are no longer its descendant.
std::optional<RankEnvironment> find_rank_environment(int launched = 0);

// Whether a launcher started this very process, and no script that may do more.
bool is_child_of_launcher();

}  // namespace mixtrace::recorder
