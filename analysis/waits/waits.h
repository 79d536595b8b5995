// Who waited for whom, and why.
//
// A rank waits from the moment it blocks in a call until its last partner arrives. The cause is
// what that partner did more of, function by function, since the two last met; each wait is shared
// out in proportion. Time that the partner itself spent waiting passes on to the causes of that
// wait, so the blame ends with whoever was working.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "analysis/scope.h"
#include "analysis/statistics.h"
#include "analysis/waits/messages.h"

namespace mixtrace::analysis {

enum class WaitKind : std::uint8_t { kLateSender, kLateReceiver, kCollective };

struct WaitReport {
  using Name = std::uint32_t;  // In `names`.

  struct Row {
    std::int32_t rank = 0;
    Name function = 0;  // The MPI call.
    Name caller = 0;
    WaitKind kind{};
    std::int32_t cause_rank = 0;
    Name cause_function = 0;
    trace::Nanos time = 0;
  };
  // The critical path is the chain of work, from rank to rank, that nothing but work held up.
  struct PathRow {
    std::int32_t rank = 0;
    Name function = 0;
    trace::Nanos time = 0;
  };

  std::vector<std::string> names;
  std::vector<Row> rows;  // Longest first, as is the path.
  std::vector<PathRow> path;
  SampleSummary sampling;  // Of the work between the MPI calls.
};

// Has the parts of the waits, and of the path, that lie in the selection. Their causes may lie
// outside it. The members of the scope's team share the reading, so all must call this.
WaitReport report_waits(const Scope& scope, const MessageLog& messages,
                        const SelectedCalls& selected);

}  // namespace mixtrace::analysis
