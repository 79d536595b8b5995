// What differs between the ranks of a job.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "analysis/call.h"
#include "analysis/function_names.h"
#include "analysis/scope.h"
#include "analysis/statistics.h"
#include "trace/rank.h"

namespace mixtrace::analysis {

// The time in one function, over the selected ranks. A rank that never calls it counts with 0, and
// then `min_rank` is kNoRank. Of ranks that tie the lowest is named.
struct RankRow {
  FunctionId function{};
  std::uint32_t ranks = 0;  // Those that call it.
  std::int32_t min_rank = 0, max_rank = 0;
  Nanos min = 0, max = 0, sum = 0, mean = 0;
  Estimates estimated;
  Nanos sampled = 0;  // The part of `mean` that is not from kept calls.
  SampleSummary sampling;
};

enum class RankTime : bool { kTotal, kSelf };

// One for each displayed name. A trace that is no job counts as one rank.
std::vector<RankRow> report_ranks(const Scope& scope, FunctionNames& names, RankTime time,
                                  unsigned workers);

// Where threads were when their ranks ended, or are now.
struct StackGroup {
  std::vector<FunctionId> calls;  // Outermost first.
  bool is_first_thread = false;   // Of its process.
  trace::RankSet ranks;
};

// Of the ranks that have not exited with status 0. First threads come first, and among them the
// smallest group, where the cause of a deadlock usually is.
std::vector<StackGroup> group_final_stacks(const trace::Reader& reader, FunctionNames& names,
                                           unsigned workers);

}  // namespace mixtrace::analysis
