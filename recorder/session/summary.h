// What `record` says when it ends.
#pragma once

#include <string>
#include <vector>

#include "planner/hook_counts.h"
#include "recorder/rings/ring_reader.h"
#include "recorder/setup/config.h"

namespace mixtrace::recorder {

struct Results {
  planner::HookCounts hook_counts;
  RingTotals rings;
  std::size_t process_count = 0;
  std::uint64_t unrecorded_threads = 0;
  std::uint64_t memory_sharers = 0;
  std::uint64_t unplanned_loads = 0;
  std::uint64_t untracked_processes = 0;
  std::uint64_t threads_without_ticks = 0;
};

// What the trace lacks, each with its remedy.
std::vector<std::string> list_losses(const Config& config, const Results& results);

// Why it holds no call; empty if it holds some.
std::string explain_emptiness(const Config& config, const Results& results);

// What the summary is made of, for one recorder or for all of a job.
struct Figures {
  std::uint64_t hooked = 0, pruned = 0, skipped = 0, library_calls = 0;
  std::uint64_t calls = 0, bytes = 0;
  // In each of these cases the trace has fewer calls than `calls`.
  bool dropped_oldest = false, stopped_early = false, was_removed = false;
};
Figures figures_of(const Results& results, const trace::Writer& writer,
                   const std::string& directory);

std::vector<std::string> summarise(const Figures& figures, const std::string& directory,
                                   const Config& config);

}  // namespace mixtrace::recorder
