// The views that only an MPI job has.
#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "views/text/commands.h"

namespace mixtrace::views {

// report --ranks
void validate_rank_report(const ReportConfig& config);
void report_by_rank(const trace::Reader& reader, const ReportConfig& config, Output& out);

// What `info` adds for a job.
struct JobDescription {
  using Entries = std::vector<std::pair<std::string, std::string>>;
  Entries lines;     // Label and value.
  Entries sections;  // Title and text.
};
JobDescription describe_job(const trace::Reader& reader);

// How a recording ended, in words.
std::string exit_status(const std::optional<trace::RecordingEnd>& end);

}  // namespace mixtrace::views
