// What the options come to for perf and tracefs.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "recorder/setup/config.h"

namespace mixtrace::recorder {

struct KernelChoice {
  bool task_events = false;
  bool switches = false;
  std::string why_no_switches;  // Unless an option says so in as many words.
  std::vector<std::string> tracepoint_items;
};

KernelChoice choose_kernel_events(const Config& config);

// The kernel's records then lie within nanoseconds of ours, and both must read the same clock.
bool uses_tracefs(const Config& config);

// Warns of an item that matches none of them.
std::vector<std::string> matching_tracepoints(const std::vector<std::string>& items,
                                              const std::vector<std::string>& available,
                                              filter::PatternLanguage language);

}  // namespace mixtrace::recorder
