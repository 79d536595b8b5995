// Finds the calls that were blocked until another thread arrived.
#pragma once

#include <cstdint>
#include <vector>

#include "analysis/waits/messages.h"
#include "analysis/waits/waits.h"

namespace mixtrace::analysis {

struct CallRef {
  std::uint32_t log = 0, call = 0;
};

struct WaitState {
  CallRef waiter, late;
  trace::Nanos arrival = 0;  // Of the late one.
  trace::Nanos duration = 0;
  WaitKind kind{};
  // If not null, all its members were in step at `arrival`.
  const trace::mpi::Collective* meeting = nullptr;
};

// At most one for each call: that for its last partner. By `arrival`.
std::vector<WaitState> find_wait_states(const MessageLog& messages);

}  // namespace mixtrace::analysis
