// Decides which MPI calls belong to the user's selection, such as `report --waits -F solve`.
//
// The filters cannot be applied first: the other end of a message, and the cause of a wait, may lie
// outside the selection. So messages are matched and waits are explained over the whole run, and
// only then does this file choose among them.
//
// An MPI call is selected by the kept calls around it. Under `record -t`, a function that -F or -N
// names may also have called MPI from calls that were too short to keep. If the samples show that
// it did, no answer would be right, and the report refuses.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "analysis/scope.h"
#include "analysis/waits/messages.h"

namespace mixtrace::analysis {

class SelectedCalls {
 public:
  // The members of the scope's team share the reading, so all must make one.
  SelectedCalls(const Scope& scope, const MessageLog& messages);

  // By --tid, -F, -N and the toggles of tracing. -r has no say here.
  bool has_call(std::uint32_t log, std::uint32_t call) const {
    return verdicts_[log].passes[call] != 0;
  }
  // Whether it was posted in the time range, and posted or completed by a call that passes.
  bool has_operation(trace::mpi::OperationRef ref) const;
  // Whether it was sent in the time range, and either end passes.
  bool has_message(const trace::mpi::Message& message) const;
  // As has_operation(), but one that never completed is still there in any later range.
  bool has_unmatched(trace::mpi::OperationRef ref) const;

  enum class Subject : bool { kMessages, kWaits };
  // Such a function, if there is one. Waits can do without a small part of the time in MPI.
  std::optional<trace::FunctionId> find_obstacle(Subject subject) const;

  struct Verdicts {
    std::vector<std::uint8_t> passes;  // By call.
    trace::Nanos chosen_time = 0;      // In those that pass.
    trace::Nanos misjudged_time = 0;   // Sampled in MPI, inside short calls of `function`.
    trace::FunctionId function{};
  };

 private:
  bool passes(trace::mpi::OperationRef ref) const;

  const Scope& scope_;
  const std::vector<RankLog>& logs_;
  std::vector<Verdicts> verdicts_;  // By log.
};

}  // namespace mixtrace::analysis
