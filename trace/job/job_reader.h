// Reads all ranks of a job as one trace.
//
// Modules and functions that ranks have in common get one id, so that sums over ranks come by
// themselves and memory grows with the program, not with the number of ranks. Sessions and streams
// stay apart. No file stays open.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "trace/open_options.h"
#include "trace/rank.h"

namespace mixtrace::trace {

struct JobOptions {
  RankSet ranks;  // --rank; empty for all.
  OpenOptions open;
  // Fills in each rank's `clock`. It is given all ranks in order, selected or not.
  std::function<void(std::vector<Rank>&)> align_clocks;
};

// Opens a job, or any other trace as open_trace() would. In `directory`, %r and %h match every rank
// and host. Throws DirectoryError, or Error if no rank is selected.
std::unique_ptr<Reader> open_job(const std::string& directory, const JobOptions& options);

}  // namespace mixtrace::trace
