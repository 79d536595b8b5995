// What a reader must know to trust a view. Standard output keeps uftrace's layout, so this goes to
// the log, after the output, where it is the last thing on the screen.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "analysis/call.h"
#include "analysis/scope.h"
#include "analysis/statistics.h"
#include "trace/reader.h"
#include "views/common/output.h"

namespace mixtrace::views {

struct Shown {
  analysis::Estimates estimated;
  bool sums = false;  // Counts or self times, which a time filter distorts.
  bool cpu_times = false;
  bool system_times = false;
  analysis::SampleSummary sampling;

  // Of a row or a node.
  void add(const analysis::Statistics& statistics);
};

// What makes the figures inexact, a sentence each.
std::vector<std::string> notes_on_view(const analysis::Scope& scope, const Shown& shown);

// Each flushes the output first, and says nothing if nobody reads that any more.
void finish_view(const trace::Reader& reader, Output& out);
void finish_view(const analysis::Scope& scope, const Shown& shown, Output& out);

}  // namespace mixtrace::views
