// The directory of an MPI job. Every file in it has one writer.
//
//   job         Says which run and launch this is. Made once, exclusively.
//   rank-N/     An ordinary trace.
//   launch-K/   A job directory for the run's Kth launch, from 2.
//   finished/   Notes from which the closing summary is made.
//   info, ...   The trace of what started the launcher, if `record` ran that.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace mixtrace::trace {

constexpr const char* kJobFile = "job";
constexpr const char* kFinishedDirectory = "finished";
constexpr std::string_view kRankPrefix = "rank-", kLaunchPrefix = "launch-";

struct JobIdentity {
  std::string run;     // What the user started. Another run moves the directory aside.
  std::string launch;  // One MPI_COMM_WORLD within it.

  friend bool operator==(const JobIdentity&, const JobIdentity&) = default;
};

// Nothing if there is no job file, or not yet a whole one.
std::optional<JobIdentity> read_job_file(const std::string& directory);
// Fails if there is one already. On failure errno tells why.
bool create_job_file(const std::string& directory, const JobIdentity& identity);
// Also while its job file is being written.
bool is_job(const std::string& directory);

std::string rank_directory(const std::string& job, std::int32_t rank);
// Launch 1 is the job directory itself.
std::string launch_directory(const std::string& job, std::int32_t launch);
// The N of a name that is `prefix` and N.
std::optional<std::int32_t> number_in_name(std::string_view name, std::string_view prefix);
// Of all such names in a directory, ascending.
std::vector<std::int32_t> list_numbered(const std::string& directory, std::string_view prefix);

// In the value of -d, %r is the rank, %h the host, and %% a percent sign.
bool is_pattern(std::string_view directory);
std::string expand_pattern(std::string_view directory, std::int32_t rank, std::string_view host);
// The job directories that it matches, sorted, and without those that a later run moved aside.
std::vector<std::string> match_pattern(std::string_view directory);

}  // namespace mixtrace::trace
