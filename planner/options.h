// All that the planner is told: what the user has asked for, and where the program is to run.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <span>

#include "filter/config.h"
#include "planner/values/value_config.h"
#include "protocol/messages.h"

namespace mixtrace::planner {

struct ProbePlan;

enum class LibraryCalls {
  kNone,        // --no-libcall
  kExecutable,  // Those that the executable makes.
  kNested,      // -l: those of libraries too.
};

struct Options {
  filter::Config filters;
  ValueConfig values;
  LibraryCalls library_calls = LibraryCalls::kExecutable;
  bool starts_tracing = true;                            // --trace
  std::map<int, protocol::SignalAction> signal_actions;  // --signal
  bool agent = false;
  bool python = true;
  bool force = false;
  bool prune = true;
  bool samples = true;  // Not --no-samples. They are taken only under a time filter.
  bool estimate_returns = false;
  std::uint32_t max_stack = protocol::kDefaultMaxDepth;

  // They run in this order, and each decides by the options below whether it is wanted.
  std::span<const ProbePlan* const> probes;
  protocol::TrackSet tracks;
  bool mpi = true;  // Not --no-mpi.
  bool clock_sync = false;
};

// What only the recorder can find out. The functions may be slow or throw, so the planner's
// constructor calls one only if it needs the answer.
struct Surroundings {
  bool uses_cycle_counter = true;
  // Whether the program is a script that Python runs, and Python is to be traced.
  std::function<bool()> is_python_script = [] { return false; };
  // Throws Error, with the remedy, if perf gives no timer.
  std::function<void()> check_perf_timer = [] {};
  // Whether the scheduler's switches are to be recorded.
  std::function<bool()> records_switches = [] { return false; };
};

}  // namespace mixtrace::planner
