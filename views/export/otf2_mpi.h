// MPI in OTF2's terms: its records for messages and collectives, and its communicators.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "analysis/scope.h"
#include "analysis/waits/messages.h"
#include "utils/scratch.h"
#include "views/export/otf2_archive.h"

namespace mixtrace::views::otf2 {

OTF2_RegionRole role_of(const protocol::MpiCall& call);

// A location is a task of the scope, by its place there. A rank without one is absent, and
// operations with it are left out: a reader could not resolve them.
class MpiRecords {
 public:
  struct Call {
    const trace::mpi::Call* call = nullptr;
    std::uint32_t log = 0;
    ScratchVector<std::uint32_t> posted, completed;  // Operations of that log.
  };

  MpiRecords(const analysis::Scope& scope, const analysis::MessageLog& messages);

  // By their beginning.
  const ScratchVector<Call>& calls_of(OTF2_LocationRef location) const { return calls_[location]; }
  std::uint64_t left_out() const { return left_out_; }

  // What happens as the call begins, and as it ends.
  void write_begin(const Call& call, trace::Nanos time, OTF2_EvtWriter* to, Archive& archive);
  void write_end(const Call& call, trace::Nanos time, OTF2_EvtWriter* to, Archive& archive);
  // After all events.
  void define_communicators(OTF2_GlobalDefWriter* to, Archive& archive) const;

 private:
  struct Communicator {
    std::vector<std::int32_t> ranks;  // In the world, ascending. Our own ranks count these.
    const char* name = "";
    OTF2_CommRef ref = OTF2_UNDEFINED_COMM;  // Given on first use.

    std::optional<std::uint32_t> place_of(std::int32_t rank) const;
  };

  void add_rank(std::uint32_t log, const std::vector<OTF2_LocationRef>& location_of_stream);
  bool can_write(const trace::mpi::Operation& operation) const;
  Communicator& use(trace::mpi::CommunicatorId id);
  void end_collective(const Call& call, std::uint32_t index, trace::Nanos time, OTF2_EvtWriter* to,
                      Archive& archive);

  const analysis::Scope& scope_;
  const std::vector<analysis::RankLog>& logs_;
  std::vector<ScratchVector<Call>> calls_;  // By location.
  Communicator present_;
  std::vector<OTF2_LocationRef> rank_locations_;  // For each of present_.
  std::map<trace::mpi::CommunicatorId, Communicator> communicators_;
  std::vector<const Communicator*> used_;  // By ref.
  std::uint64_t left_out_ = 0;
};

}  // namespace mixtrace::views::otf2
