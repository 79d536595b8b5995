// What a recording has to do with an MPI job. It is one rank's; or else the program may turn out
// to be a launcher, or to start one, and then each rank is handed to a recorder of its own.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "recorder/job/job_summary.h"
#include "recorder/job/rank_environment.h"
#include "recorder/job/shield.h"
#include "recorder/setup/config.h"
#include "recorder/setup/launch.h"
#include "recorder/setup/program.h"

namespace mixtrace::recorder {

class JobRole {
 public:
  // For a rank this forks: see Shield.
  JobRole(const Config& config, const Program& program);

  bool is_rank() const { return rank_.has_value(); }
  trace::RecordingStart with_rank(trace::RecordingStart start) const;

  // Returns an empty directory for our own trace. Throws DirectoryError.
  std::string prepare_directory();
  // After that, and before the program starts. One rank speaks for all.
  void warn_of_tight_limits() const;
  // That of the whole run, as the user should give it to -d.
  const std::string& directory() const { return directory_; }
  // Once that trace has been created.
  Invocation invocation();
  void program_started(int pid);

  // Says what there is to say at the end, or leaves that to another rank. Returns whether our
  // status should tell of a cut trace. A rank's never does, or its launcher would kill the others.
  bool conclude(RankNote note) const;

 private:
  std::string expanded_directory() const;
  std::vector<std::string> directories_of_launch(std::int32_t launch) const;
  void conclude_as_rank(const RankNote& note) const;
  bool conclude_outside(const RankNote& note) const;
  void conclude_without_ranks(const RankNote& note) const;
  void print(const JobSummary& summary, const std::string& directory) const;

  const Config& config_;
  const Program& program_;
  std::optional<RankEnvironment> rank_;
  std::optional<Shield> shield_;
  std::string run_;
  std::string directory_;
  std::shared_ptr<const void> directory_lock_;
  std::string job_;  // The job directory that we write in.
};

}  // namespace mixtrace::recorder
