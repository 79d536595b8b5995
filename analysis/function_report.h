// Statistics by displayed name, over all tasks and sessions.
#pragma once

#include <set>
#include <string_view>
#include <vector>

#include "analysis/function_names.h"
#include "analysis/scope.h"
#include "analysis/statistics.h"

namespace mixtrace::analysis {

struct FunctionRow {
  std::string_view name;
  // Of that name: one on the source line with the most time or, without lines, the first that ran.
  FunctionId function{};
  Statistics statistics;  // Sampled time inside a recursion is in its total just once.
  Nanos recursive = 0;    // The part of statistics.total inside another call of the same name.
  std::set<std::uint32_t> cpus;  // On which its calls ended. From Detail::kSpreads on.

  Nanos total_time() const { return statistics.total - recursive; }
  Nanos cpu_time() const { return total_time() - statistics.off_cpu; }
  friend bool operator==(const FunctionRow&, const FunctionRow&) = default;
};

// In order of function id.
std::vector<FunctionRow> report_functions(const Scope& scope, FunctionNames& names, Detail detail,
                                          unsigned workers);

}  // namespace mixtrace::analysis
