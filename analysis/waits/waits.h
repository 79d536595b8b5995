// Finds who waited for whom, and what the late rank was doing instead.
//
// A rank waits from the moment it blocks in an MPI call until its last partner arrives. To find the
// cause, we compare what the two ranks did since they last met, function by function:
//
//   rank 0   | push 10 ms | write 2 ms | waits 30 ms ...................|
//   rank 1   | push 34 ms                          | write 8 ms         | arrives
//
// Rank 1 spent 24 ms more in push and 6 ms more in write, so push is blamed for 80% of the wait and
// write for 20%. If the late rank was itself waiting for a third, that part of the blame passes on
// to the causes of its wait. So the blame always ends with a rank that was working.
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
