// Finds a run its directory, and a rank its place there, while any number of others on any host do
// the same. Runs that overlap, and the tasks of a job array, get DIR, DIR.1, DIR.2 and so on.
//
// It relies only on what NFS does atomically: mkdir, rename, and exclusive creation. One rank takes
// the lock DIR.lock, moves an earlier run aside and writes the job file. The others only read that.
#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <string>

#include "trace/job/layout.h"
#include "trace/job/occupancy.h"

namespace mixtrace::trace {

struct Claim {
  std::string directory;
  JobIdentity identity;
  // Else an earlier run may have had the same identity, and shows by holding this rank already.
  bool is_unique = true;
  std::int32_t rank = 0;
  // The fingerprint of a trace that is part of this run, and must stay if it is in the directory.
  std::string driver;
  ArrayTask array_task;
  // A lock whose holder shows no progress for this long is taken from it.
  std::chrono::milliseconds patience{15'000};
};

// Makes the rank's empty directory, and returns the job directory that holds it. That is
// the run's, or a launch in it if the run has recorded there before. Throws DirectoryError.
std::string claim_rank(const Claim& claim);

struct ClaimedDirectory {
  std::string path;  // Empty, and free for others to claim once `lock` is gone.
  std::shared_ptr<const void> lock;
};

// For a run that is no rank. Throws DirectoryError.
ClaimedDirectory claim_directory(const Claim& claim);

// Tells the trace in this directory from others. Empty if there is none.
std::string fingerprint_of(const std::string& directory);

}  // namespace mixtrace::trace
