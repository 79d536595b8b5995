// One closing summary for all ranks. Each leaves a note in the job directory, and the last to
// finish, or a `record` outside the launcher, adds them up.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "recorder/session/summary.h"
#include "trace/rank.h"

namespace mixtrace::recorder {

struct RankNote {
  Figures figures;
  std::int32_t rank_count = 0;  // As the launcher said.
  std::vector<std::string> warnings;
  std::string emptiness;  // Why the rank kept no call.
  bool is_cut = false;    // What we took for written was lost as the trace was closed.
};

void leave_note(const std::string& job, std::int32_t rank, const RankNote& note);

// The ranks of one launch, in one directory or in all that a pattern stands for.
struct JobProgress {
  trace::RankSet started;
  bool all_finished = true;
};
JobProgress look_at(const std::vector<std::string>& jobs);

// True for only one of those who ask for that topic.
bool take_the_floor(const std::string& job, const std::string& topic);

struct JobSummary {
  trace::RankSet ranks;
  std::int32_t rank_count = 0;
  Figures figures;
  bool is_cut = false;
  std::vector<std::string> warnings;  // Each once, with its ranks unless it is true of all.
};
JobSummary add_up(const std::vector<std::string>& jobs);

}  // namespace mixtrace::recorder
