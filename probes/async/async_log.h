// The asynchronous operations of a trace. Unlike calls, they are all held at once.
#pragma once

#include <cstdint>
#include <functional>
#include <set>
#include <string>
#include <vector>

#include "analysis/function_names.h"
#include "analysis/scope.h"
#include "probes/async/operation.h"

namespace mixtrace::analysis {

struct AsyncLog {
  // Those that the scope's threads started where -F and -N let them pass, and that reach into its
  // time range. By their start.
  std::vector<AsyncOperation> operations;
  // Outermost first, up to the function that started the operation.
  std::vector<std::vector<trace::FunctionId>> paths;
  std::uint64_t event_sets = 0;
  bool has_used_event_sets = false;
  bool lacks_records = false;

  // Behind the operations' views, with `names`. So a log may be moved, but not copied.
  std::set<std::string, std::less<>> texts;
};

AsyncLog read_async_log(const Scope& scope, FunctionNames& names);

}  // namespace mixtrace::analysis
