// What `record` says when it ends.
#pragma once

#include <string>
#include <vector>

#include "recorder/planning/tally.h"
#include "recorder/record.h"
#include "recorder/ring_reader.h"

namespace mixtrace::recorder {

struct Results {
  Tally tally;
  RingTotals rings;
  std::size_t process_count = 0;
  std::uint64_t unrecorded_threads = 0;
  std::uint64_t unplanned_loads = 0;
};

// What the trace lacks, each with its remedy.
std::vector<std::string> list_losses(const Config& config, const Results& results);

// Why it holds no call; empty if it holds some.
std::string explain_emptiness(const Config& config, const Results& results);

std::vector<std::string> summarise(const Config& config, const Results& results,
                                   const trace::Writer& writer);

}  // namespace mixtrace::recorder
