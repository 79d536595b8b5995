// Finds a rank its place in a job directory, while any number of others on any host do the same.
//
// It relies only on what NFS does atomically: mkdir, rename, and exclusive creation. One rank takes
// the lock DIR.lock, moves an earlier run aside and writes the job file. The others only read that.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>

#include "trace/job/layout.h"

namespace mixtrace::trace {

struct Claim {
  std::string directory;
  JobIdentity identity;
  // Else an earlier run may have had the same identity, and shows by holding this rank already.
  bool is_unique = true;
  std::int32_t rank = 0;
  // The fingerprint of a trace that is part of this run, and must stay if it is in the directory.
  std::string driver;
  // A lock whose holder shows no progress for this long is taken from it.
  std::chrono::milliseconds patience{15'000};
};

// Makes the rank's empty directory, and returns the job directory that holds it. That is
// `directory`, or a launch in it if the run has recorded there before. Throws DirectoryError.
std::string claim_rank(const Claim& claim);

// Tells the trace in this directory from others. Empty if there is none.
std::string fingerprint_of(const std::string& directory);

}  // namespace mixtrace::trace
