#include "views/export/otf2_mpi.h"

#include <algorithm>
#include <string_view>
#include <utility>

#include "utils/scratch.h"
#include "views/export/thread_steps.h"

namespace mixtrace::views::otf2 {
namespace {

using protocol::MpiPattern;
using protocol::MpiShape;
using trace::index_of;
using trace::mpi::kNoCall;
using trace::mpi::Operation;
using trace::mpi::Role;

// OTF2 has no record for the collectives of neighbourhoods and files.
std::optional<OTF2_CollectiveOp> collective_of(const protocol::MpiCall& call) {
  constexpr std::pair<std::string_view, OTF2_CollectiveOp> kNamed[] = {
      {"Barrier", OTF2_COLLECTIVE_OP_BARRIER},
      {"Bcast", OTF2_COLLECTIVE_OP_BCAST},
      {"Gather", OTF2_COLLECTIVE_OP_GATHER},
      {"Gatherv", OTF2_COLLECTIVE_OP_GATHERV},
      {"Scatter", OTF2_COLLECTIVE_OP_SCATTER},
      {"Scatterv", OTF2_COLLECTIVE_OP_SCATTERV},
      {"Allgather", OTF2_COLLECTIVE_OP_ALLGATHER},
      {"Allgatherv", OTF2_COLLECTIVE_OP_ALLGATHERV},
      {"Alltoall", OTF2_COLLECTIVE_OP_ALLTOALL},
      {"Alltoallv", OTF2_COLLECTIVE_OP_ALLTOALLV},
      {"Alltoallw", OTF2_COLLECTIVE_OP_ALLTOALLW},
      {"Allreduce", OTF2_COLLECTIVE_OP_ALLREDUCE},
      {"Reduce", OTF2_COLLECTIVE_OP_REDUCE},
      {"Reduce_scatter", OTF2_COLLECTIVE_OP_REDUCE_SCATTER},
      {"Reduce_scatter_block", OTF2_COLLECTIVE_OP_REDUCE_SCATTER_BLOCK},
      {"Scan", OTF2_COLLECTIVE_OP_SCAN},
      {"Exscan", OTF2_COLLECTIVE_OP_EXSCAN}};
  if (call.shape == MpiShape::kDuplicate || call.shape == MpiShape::kSplit) {
    return OTF2_COLLECTIVE_OP_CREATE_HANDLE;
  }
  for (const auto& [name, operation] : kNamed) {
    if (name == call.name) return operation;
  }
  return std::nullopt;
}

bool has_root(const protocol::MpiCall& call) {
  return call.pattern == MpiPattern::kFromRoot || call.pattern == MpiPattern::kToRoot;
}

// If not, it has a request: its place in its rank's log serves as the id.
bool is_blocking(const Operation& operation) {
  return operation.form == protocol::MpiForm::kBlocking &&
         (operation.completed == operation.posted || operation.completed == kNoCall) &&
         !std::string_view(operation.spec().name).starts_with("Comm_idup");
}

}  // namespace

OTF2_RegionRole role_of(const protocol::MpiCall& call) {
  if (call.shape >= MpiShape::kFileOpen) return OTF2_REGION_ROLE_FILE_IO;
  if (call.shape < MpiShape::kSend) return OTF2_REGION_ROLE_FUNCTION;
  if (call.shape < MpiShape::kCollective) return OTF2_REGION_ROLE_POINT2POINT;
  if (call.pattern == MpiPattern::kBarrier) return OTF2_REGION_ROLE_BARRIER;
  if (call.pattern == MpiPattern::kFromRoot) return OTF2_REGION_ROLE_COLL_ONE2ALL;
  if (call.pattern == MpiPattern::kToRoot) return OTF2_REGION_ROLE_COLL_ALL2ONE;
  const std::string_view name = call.name;
  return name.starts_with("All") || name.starts_with("Reduce_scatter")
             ? OTF2_REGION_ROLE_COLL_ALL2ALL
             : OTF2_REGION_ROLE_COLL_OTHER;
}

std::optional<std::uint32_t> MpiRecords::Communicator::place_of(std::int32_t rank) const {
  const auto found = std::lower_bound(ranks.begin(), ranks.end(), rank);
  if (found == ranks.end() || *found != rank) return std::nullopt;
  return found - ranks.begin();
}

MpiRecords::MpiRecords(const analysis::Scope& scope, const analysis::MessageLog& messages)
    : scope_(scope), logs_(messages.logs), calls_(scope.tasks().size()) {
  std::vector<OTF2_LocationRef> locations(scope.metadata().streams.size(), OTF2_UNDEFINED_LOCATION);
  for (OTF2_LocationRef location = 0; location < calls_.size(); location++) {
    for (const auto stream : scope.tasks()[location].streams)
      locations[index_of(stream)] = location;
  }
  for (const analysis::RankLog& log : logs_) {
    const auto first = std::find_if(log.calls.begin(), log.calls.end(), [&](const auto& call) {
      return locations[index_of(call.stream)] != OTF2_UNDEFINED_LOCATION;
    });
    if (first == log.calls.end()) continue;
    present_.ranks.push_back(log.summary.rank);
    rank_locations_.push_back(locations[index_of(first->stream)]);
    for (std::size_t index = 0; index < log.communicators.size(); index++) {
      Communicator& communicator = communicators_[log.communicators[index].id];
      communicator.ranks.push_back(log.summary.rank);
      if (index < 2) communicator.name = index == 0 ? "MPI_COMM_WORLD" : "MPI_COMM_SELF";
    }
    if (!log.communicators.empty()) use(log.communicators.front().id);
  }
  for (std::uint32_t log = 0; log < logs_.size(); log++) {
    if (present_.place_of(logs_[log].summary.rank)) add_rank(log, locations);
  }
}

void MpiRecords::add_rank(std::uint32_t log,
                          const std::vector<OTF2_LocationRef>& location_of_stream) {
  const analysis::RankLog& rank = logs_[log];
  ScratchVector<Call> calls(rank.calls.size());
  for (std::size_t index = 0; index < calls.size(); index++) {
    const trace::mpi::Call& call = rank.calls[index];
    if (location_of_stream[index_of(call.stream)] != OTF2_UNDEFINED_LOCATION &&
        is_in_view(scope_, call.begin) && call.spec().shape != MpiShape::kClockSync) {
      calls[index] = {&call, log};
    }
  }
  for (std::uint32_t index = 0; index < rank.operations.size(); index++) {
    const Operation& operation = rank.operations[index];
    if (calls[operation.posted].call == nullptr || operation.is_clock_sync() ||
        operation.role == Role::kProbe ||
        (operation.role == Role::kCollective && !collective_of(operation.spec()))) {
      continue;
    }
    if (!can_write(operation)) {
      left_out_++;
      continue;
    }
    calls[operation.posted].posted.push_back(index);
    if (operation.completed != kNoCall) calls[operation.completed].completed.push_back(index);
  }
  for (Call& call : calls) {
    if (call.call == nullptr) continue;
    calls_[location_of_stream[index_of(call.call->stream)]].push_back(std::move(call));
  }
}

bool MpiRecords::can_write(const Operation& operation) const {
  const auto found = communicators_.find(operation.communicator);
  if (found == communicators_.end()) return false;
  if (operation.role == Role::kCollective) {
    return !has_root(operation.spec()) || found->second.place_of(operation.peer);
  }
  return (operation.role == Role::kReceive && operation.completed == kNoCall) ||
         found->second.place_of(operation.peer);
}

MpiRecords::Communicator& MpiRecords::use(trace::mpi::CommunicatorId id) {
  Communicator& communicator = communicators_.at(id);
  if (communicator.ref == OTF2_UNDEFINED_COMM) {
    communicator.ref = used_.size();
    used_.push_back(&communicator);
  }
  return communicator;
}

void MpiRecords::write_begin(const Call& call, trace::Nanos time, OTF2_EvtWriter* to,
                             Archive& archive) {
  for (const std::uint32_t index : call.posted) {
    const Operation& operation = logs_[call.log].operations[index];
    const bool blocks = is_blocking(operation);
    if (operation.role == Role::kCollective) {
      archive.check(blocks ? OTF2_EvtWriter_MpiCollectiveBegin(to, nullptr, time)
                           : OTF2_EvtWriter_NonBlockingCollectiveRequest(to, nullptr, time, index));
    } else if (operation.role == Role::kSend) {
      const Communicator& communicator = use(operation.communicator);
      const std::uint32_t peer = communicator.place_of(operation.peer).value();
      archive.check(blocks ? OTF2_EvtWriter_MpiSend(to, nullptr, time, peer, communicator.ref,
                                                    operation.tag, operation.bytes)
                           : OTF2_EvtWriter_MpiIsend(to, nullptr, time, peer, communicator.ref,
                                                     operation.tag, operation.bytes, index));
    } else if (!blocks) {
      archive.check(OTF2_EvtWriter_MpiIrecvRequest(to, nullptr, time, index));
    }
  }
}

void MpiRecords::write_end(const Call& call, trace::Nanos time, OTF2_EvtWriter* to,
                           Archive& archive) {
  for (const std::uint32_t index : call.completed) {
    const Operation& operation = logs_[call.log].operations[index];
    const bool blocks = is_blocking(operation);
    if (operation.role == Role::kCollective) {
      end_collective(call, index, time, to, archive);
    } else if (operation.role == Role::kReceive) {
      const Communicator& communicator = use(operation.communicator);
      const std::uint32_t peer = communicator.place_of(operation.peer).value();
      archive.check(blocks ? OTF2_EvtWriter_MpiRecv(to, nullptr, time, peer, communicator.ref,
                                                    operation.tag, operation.bytes)
                           : OTF2_EvtWriter_MpiIrecv(to, nullptr, time, peer, communicator.ref,
                                                     operation.tag, operation.bytes, index));
    } else if (!blocks) {
      archive.check(OTF2_EvtWriter_MpiIsendComplete(to, nullptr, time, index));
    }
  }
}

void MpiRecords::end_collective(const Call& call, std::uint32_t index, trace::Nanos time,
                                OTF2_EvtWriter* to, Archive& archive) {
  const Operation& operation = logs_[call.log].operations[index];
  const protocol::MpiCall& spec = operation.spec();
  const Communicator& communicator = use(operation.communicator);
  const OTF2_CollectiveOp kind = collective_of(spec).value();
  const std::uint32_t root = has_root(spec) ? communicator.place_of(operation.peer).value()
                                            : std::uint32_t{OTF2_COLLECTIVE_ROOT_NONE};
  const bool is_root = operation.peer == logs_[call.log].summary.rank;
  const auto bytes_unless = [&](MpiPattern only_root) {
    return spec.pattern == only_root && !is_root ? 0 : operation.bytes;
  };
  const std::uint64_t sent = bytes_unless(MpiPattern::kFromRoot);
  const std::uint64_t received = bytes_unless(MpiPattern::kToRoot);
  archive.check(is_blocking(operation)
                    ? OTF2_EvtWriter_MpiCollectiveEnd(to, nullptr, time, kind, communicator.ref,
                                                      root, sent, received)
                    : OTF2_EvtWriter_NonBlockingCollectiveComplete(
                          to, nullptr, time, kind, communicator.ref, root, sent, received, index));
}

void MpiRecords::define_communicators(OTF2_GlobalDefWriter* to, Archive& archive) const {
  if (rank_locations_.empty()) return;
  OTF2_GroupRef groups = 0;
  const auto define_group = [&](OTF2_GroupType type, const std::vector<std::uint64_t>& members) {
    archive.check(OTF2_GlobalDefWriter_WriteGroup(to, groups, archive.string(""), type,
                                                  OTF2_PARADIGM_MPI, OTF2_GROUP_FLAG_NONE,
                                                  members.size(), members.data()));
    return groups++;
  };
  archive.check(OTF2_GlobalDefWriter_WriteParadigm(to, OTF2_PARADIGM_MPI, archive.string("MPI"),
                                                   OTF2_PARADIGM_CLASS_PROCESS));
  define_group(OTF2_GROUP_TYPE_COMM_LOCATIONS, rank_locations_);
  for (const Communicator* communicator : used_) {
    std::vector<std::uint64_t> members;
    members.reserve(communicator->ranks.size());
    for (const auto rank : communicator->ranks) members.push_back(present_.place_of(rank).value());
    const OTF2_GroupRef group = define_group(OTF2_GROUP_TYPE_COMM_GROUP, members);
    archive.check(OTF2_GlobalDefWriter_WriteComm(to, communicator->ref,
                                                 archive.string(communicator->name), group,
                                                 OTF2_UNDEFINED_COMM, OTF2_COMM_FLAG_NONE));
  }
}

}  // namespace mixtrace::views::otf2
