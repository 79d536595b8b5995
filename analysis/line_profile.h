// The CPU time of each source line, from samples.
#pragma once

#include <cstdint>
#include <vector>

#include "analysis/function_names.h"
#include "analysis/scope.h"
#include "trace/samples.h"

namespace mixtrace::analysis {

// Time in code without source, such as a library's, counts for the line that called that code.
struct LineTime {
  // Stands for all functions that are displayed alike. Without a file it is the innermost frame.
  trace::FunctionId function{};
  trace::SourceFileId file{};
  std::uint32_t line = 0;  // 0 if it is not known.
  trace::Nanos self = 0;
  trace::Nanos in_callees = 0;  // The part of `self` in callees without source.
  trace::Nanos system = 0;      // The part of `self` in the kernel.
  std::uint64_t samples = 0;

  void add(const LineTime& other);
};

struct LineProfile {
  std::vector<LineTime> lines;  // The hottest first.
  LineTime sum;
};

// Of the samples that the scope's filters show.
LineProfile profile_lines(const Scope& scope, FunctionNames& names, unsigned workers);

}  // namespace mixtrace::analysis
