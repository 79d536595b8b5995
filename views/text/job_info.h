// What `info` says of an MPI job: its hosts, and how and where each rank ended.
#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "trace/reader.h"

namespace mixtrace::views {

struct JobDescription {
  using Entries = std::vector<std::pair<std::string, std::string>>;
  Entries lines;     // Label and value.
  Entries sections;  // Title and text.
};
JobDescription describe_job(const trace::Reader& reader);

// How a recording ended, in words.
std::string exit_status(const std::optional<trace::RecordingEnd>& end);

}  // namespace mixtrace::views
