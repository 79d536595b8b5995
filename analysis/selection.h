// Which calls of a trace an analysis looks at, as the user asked.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "filter/config.h"
#include "protocol/filter_machine.h"
#include "symbols/demangle.h"
#include "trace/model.h"

namespace mixtrace::analysis {

// One end of -r.
struct TimeBound {
  trace::Nanos time = 0;
  bool is_elapsed = false;  // Counted from Reader::time_zero().
};

struct TimeRange {
  std::optional<TimeBound> from, to;
};

struct Selection {
  std::vector<filter::RuleOption> rules;  // In command-line order.
  filter::PatternLanguage language = filter::PatternLanguage::kRegex;
  std::optional<symbols::DemangleStyle> demangle;        // By default the recording's.
  std::uint32_t max_depth = protocol::kLargestMaxDepth;  // -D. By default all that was recorded.
  trace::Nanos min_duration = 0;                         // -t
  std::vector<std::int32_t> tids;                        // Empty for all.
  bool library_calls = true;                             // Not --no-libcall.
  std::uint32_t min_size = 0;                            // -Z
  std::optional<TimeRange> range;                        // -r
  bool starts_tracing = true;                            // --trace
  bool events = true;                                    // Not --no-event.
  bool scheduler_events = true;                          // Not --no-sched.
  bool preemptions = true;                               // Not --no-sched-preempt.
  bool events_outside_calls = false;                     // --event-full
  bool kernel_outside_calls = false;                     // --kernel-full
  bool kernel_only = false;                              // --kernel-only
  trace::Nanos min_cpu_time = 0;                         // --cpu-time-filter
  bool min_duration_is_saved = false;                    // It comes from the trace's default.opts.
  bool samples = true;                                   // Not --no-samples.
  filter::Phase phase = filter::Phase::kAnalysis;
};

}  // namespace mixtrace::analysis
