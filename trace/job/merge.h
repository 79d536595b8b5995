// Joins the parts of a job that were recorded on different disks.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "trace/rank.h"

namespace mixtrace::trace {

struct Merged {
  RankSet ranks;                // Of the first launch.
  std::int32_t rank_count = 0;  // As the launcher said.
};

// Copies the ranks of `sources` into `target`, and changes no other source. A source is a job
// directory, a pattern for several, or one rank's directory. If the target is a source it grows;
// else an earlier trace there moves aside. Throws DirectoryError, and checks before it writes.
Merged merge_jobs(const std::vector<std::string>& sources, const std::string& target,
                  bool allow_different_runs);

}  // namespace mixtrace::trace
