// The MPI functions that have stand-ins, and where each keeps its arguments.
//
// A call's place in kMpiCalls is its number in the trace, so new ones go at the end.
#pragma once

#include <cstddef>
#include <cstdint>
#include <iterator>

#include "protocol/plan.h"

namespace mixtrace::protocol {

enum class MpiShape : std::uint8_t {
  kInit,
  kFinalize,
  kClockSync,  // No function: the rounds of --clock-sync.
  kSend,
  kReceive,
  kExchange,      // MPI_Sendrecv and its kin.
  kProbe,         // Waits for a message, and leaves it for a receive.
  kMatchedProbe,  // Takes the message, so it counts as its receive.
  kStart,
  kStartAll,
  kCancel,
  kWaitOne,
  kWaitAny,
  kWaitSome,
  kWaitAll,
  kInspect,  // Tests a request, and leaves it for a wait or for MPI_Request_free.
  kCollective,
  kDuplicate,  // Collective, and makes a communicator with the members of its parent.
  kSplit,      // Collective, and makes a communicator.
  kBridge,     // The same, but the two groups of the new one come from different parents.
  kGroup,      // Makes a communicator, with no part for the other members of any parent.
  kFileOpen,
  kFileClose,
  kFile,
};

// Who cannot leave a collective before who has entered it, provided that it carries data.
enum class MpiPattern : std::uint8_t {
  kLoose,  // Nothing is certain.
  kBarrier,
  kAllToAll,
  kFromRoot,
  kToRoot,
};

// How the size in bytes follows from the arguments `count` and `type`.
enum class MpiAmount : std::uint8_t {
  kNone,
  kPlain,
  kUnlessInPlace,  // The buffer comes just before the count.
  kPerPeer,
  kCounts,       // An array, with an element for each peer.
  kLocalCounts,  // The same for each member of the caller's own group.
  kCountsAndTypes,
};

// MPI_Send, MPI_Isend and MPI_Send_init. The last two end in a request, and have no status.
enum class MpiForm : std::uint8_t { kBlocking, kImmediate, kPersistent };

struct MpiCall {
  static constexpr std::int8_t kAbsent = -1;

  const char* name = nullptr;  // Without "MPI_".
  MpiShape shape{};
  std::int8_t arguments = 0;  // Of the blocking form.
  std::int8_t forms = 1;      // It has this many of MpiForm.
  // Places among the arguments.
  std::int8_t communicator = kAbsent;
  std::int8_t peer = kAbsent;  // Or the root.
  std::int8_t tag = kAbsent;
  std::int8_t count = kAbsent;
  std::int8_t type = kAbsent;
  std::int8_t result = kAbsent;  // A new handle; in an exchange, the source.
  MpiAmount amount = MpiAmount::kNone;
  MpiPattern pattern = MpiPattern::kLoose;
  bool has_status = false;  // As the last argument.
  bool polls = false;       // It may return with nothing done.

  // MPI_Comm_idup and its kin, whose request follows the result.
  constexpr bool duplicates_later() const {
    return shape == MpiShape::kDuplicate && result + 1 < arguments;
  }
};

namespace mpi_table {

using enum MpiShape;
using enum MpiPattern;
using enum MpiAmount;
using Place = std::int8_t;
inline constexpr Place kAbsent = MpiCall::kAbsent;

constexpr MpiCall send(const char* name) {
  return {name, kSend, 6, 3, 5, 3, 4, 1, 2, kAbsent, kPlain};
}

constexpr MpiCall receive(const char* name, MpiShape shape, Place arguments, Place forms,
                          Place source, bool polls = false) {
  return {.name = name,
          .shape = shape,
          .arguments = arguments,
          .forms = forms,
          .communicator = static_cast<Place>(source + 2),
          .peer = source,
          .tag = static_cast<Place>(source + 1),
          .has_status = true,
          .polls = polls};
}

constexpr MpiCall exchange(const char* name, Place source) {
  const auto after = [&](int places) { return static_cast<Place>(source + places); };
  return {name, kExchange, after(4), 2, after(2), 3, 4, 1, 2, source, kPlain, kLoose, true};
}

constexpr MpiCall wait(const char* name, MpiShape shape, Place arguments, bool polls) {
  return {.name = name, .shape = shape, .arguments = arguments, .has_status = true, .polls = polls};
}

// The communicator comes last, and any root just before it.
constexpr MpiCall collective(const char* name, Place arguments, MpiPattern pattern,
                             MpiAmount amount = kNone, Place count = kAbsent,
                             Place type = kAbsent) {
  const bool rooted = pattern == MpiPattern::kFromRoot || pattern == MpiPattern::kToRoot;
  return {.name = name,
          .shape = kCollective,
          .arguments = arguments,
          .forms = 3,
          .communicator = static_cast<Place>(arguments - 1),
          .peer = rooted ? static_cast<Place>(arguments - 2) : kAbsent,
          .count = count,
          .type = type,
          .amount = amount,
          .pattern = pattern};
}

constexpr MpiCall constructor(const char* name, MpiShape shape, Place arguments, Place parent,
                              Place result, Place tag = kAbsent) {
  return {.name = name,
          .shape = shape,
          .arguments = arguments,
          .communicator = parent,
          .tag = tag,
          .result = result};
}

constexpr MpiCall file(const char* name, Place arguments, Place count = kAbsent) {
  return {.name = name,
          .shape = kFile,
          .arguments = arguments,
          .communicator = 0,
          .count = count,
          .type = static_cast<Place>(count + 1),
          .amount = count == kAbsent ? kNone : kPlain};
}

inline constexpr MpiCall kMpiCalls[] = {
    {"Init", kInit, 2},
    {"Init_thread", kInit, 4},
    {"Finalize", kFinalize, 0},
    {.name = "clock_sync", .shape = kClockSync, .forms = 0},
    send("Send"),
    send("Ssend"),
    send("Bsend"),
    send("Rsend"),
    receive("Recv", kReceive, 7, 3, 3),
    exchange("Sendrecv", 8),
    exchange("Sendrecv_replace", 5),
    receive("Probe", kProbe, 4, 1, 0),
    receive("Iprobe", kProbe, 5, 1, 0, true),
    receive("Mprobe", kMatchedProbe, 5, 1, 0),
    receive("Improbe", kMatchedProbe, 6, 1, 0, true),
    {"Start", kStart, 1},
    {"Startall", kStartAll, 2},
    {"Cancel", kCancel, 1},
    wait("Wait", kWaitOne, 2, false),
    wait("Waitany", kWaitAny, 4, false),
    wait("Waitsome", kWaitSome, 5, false),
    wait("Waitall", kWaitAll, 3, false),
    wait("Test", kWaitOne, 3, true),
    wait("Testany", kWaitAny, 5, true),
    wait("Testsome", kWaitSome, 5, true),
    wait("Testall", kWaitAll, 4, true),
    collective("Barrier", 1, kBarrier),
    collective("Bcast", 5, kFromRoot, kPlain, 1, 2),
    collective("Scatter", 8, kFromRoot, kUnlessInPlace, 4, 5),
    collective("Scatterv", 9, kFromRoot, kUnlessInPlace, 5, 6),
    collective("Reduce", 7, kToRoot, kPlain, 2, 3),
    collective("Gather", 8, kToRoot, kUnlessInPlace, 1, 2),
    collective("Gatherv", 9, kToRoot, kUnlessInPlace, 1, 2),
    collective("Allreduce", 6, kAllToAll, kPlain, 2, 3),
    collective("Allgather", 7, kAllToAll, kPerPeer, 4, 5),
    collective("Allgatherv", 8, kLoose, kCounts, 4, 6),
    collective("Alltoall", 7, kAllToAll, kPerPeer, 4, 5),
    collective("Alltoallv", 9, kLoose, kCounts, 5, 7),
    collective("Alltoallw", 9, kLoose, kCountsAndTypes, 5, 7),
    collective("Reduce_scatter", 6, kLoose, kLocalCounts, 2, 3),
    collective("Reduce_scatter_block", 6, kAllToAll, kPlain, 2, 3),
    collective("Scan", 6, kLoose, kPlain, 2, 3),
    collective("Exscan", 6, kLoose, kPlain, 2, 3),
    collective("Neighbor_allgather", 7, kLoose, kPlain, 1, 2),
    collective("Neighbor_allgatherv", 8, kLoose, kPlain, 1, 2),
    collective("Neighbor_alltoall", 7, kLoose, kPlain, 1, 2),
    collective("Neighbor_alltoallv", 9, kLoose),
    collective("Neighbor_alltoallw", 9, kLoose),
    constructor("Comm_dup", kDuplicate, 2, 0, 1),
    constructor("Comm_dup_with_info", kDuplicate, 3, 0, 2),
    // These two have an argument after the result: their request.
    constructor("Comm_idup", kDuplicate, 3, 0, 1),
    constructor("Comm_idup_with_info", kDuplicate, 4, 0, 2),
    constructor("Comm_create", kSplit, 3, 0, 2),
    constructor("Comm_split", kSplit, 4, 0, 3),
    constructor("Comm_split_type", kSplit, 5, 0, 4),
    constructor("Cart_create", kSplit, 6, 0, 5),
    constructor("Cart_sub", kSplit, 3, 0, 2),
    constructor("Graph_create", kSplit, 6, 0, 5),
    constructor("Dist_graph_create", kSplit, 9, 0, 8),
    constructor("Dist_graph_create_adjacent", kSplit, 10, 0, 9),
    constructor("Intercomm_merge", kSplit, 3, 0, 2),
    constructor("Intercomm_create", kBridge, 6, 0, 5, 4),
    constructor("Comm_spawn", kBridge, 8, 5, 6),
    constructor("Comm_spawn_multiple", kBridge, 9, 6, 7),
    constructor("Comm_accept", kBridge, 5, 3, 4),
    constructor("Comm_connect", kBridge, 5, 3, 4),
    constructor("Comm_join", kGroup, 2, kAbsent, 1),
    constructor("Comm_create_group", kGroup, 4, 0, 3, 2),
    constructor("Comm_create_from_group", kGroup, 5, kAbsent, 4),
    constructor("Intercomm_create_from_groups", kGroup, 8, kAbsent, 7),
    constructor("File_open", kFileOpen, 5, 0, 4),
    {"File_close", kFileClose, 1},
    file("File_set_view", 6),
    file("File_set_size", 2),
    file("File_set_info", 2),
    file("File_set_atomicity", 2),
    file("File_preallocate", 2),
    file("File_sync", 1),
    file("File_seek_shared", 3),
    file("File_read_all", 5, 2),
    file("File_write_all", 5, 2),
    file("File_read_at_all", 6, 3),
    file("File_write_at_all", 6, 3),
    file("File_read_ordered", 5, 2),
    file("File_write_ordered", 5, 2),
    file("File_read_all_begin", 4, 2),
    file("File_write_all_begin", 4, 2),
    file("File_read_at_all_begin", 5, 3),
    file("File_write_at_all_begin", 5, 3),
    file("File_read_ordered_begin", 4, 2),
    file("File_write_ordered_begin", 4, 2),
    wait("Request_get_status", kInspect, 3, true),
};

}  // namespace mpi_table

using mpi_table::kMpiCalls;
inline constexpr std::size_t kMpiCallCount = std::size(kMpiCalls);

// The first call of that shape.
constexpr std::uint8_t mpi_call_of(MpiShape shape) {
  std::uint8_t call = 0;
  while (kMpiCalls[call].shape != shape) call++;
  return call;
}

// One function of the library.
struct MpiFunction {
  std::uint8_t call = 0;
  MpiForm form = MpiForm::kBlocking;
  bool large_counts = false;  // The variant of MPI 4 whose name ends in "_c".

  constexpr const MpiCall& spec() const { return kMpiCalls[call]; }

  constexpr int arguments() const {
    if (form == MpiForm::kBlocking) return spec().arguments;
    const bool has_info = form == MpiForm::kPersistent && spec().shape == MpiShape::kCollective;
    return spec().arguments + (spec().has_status ? 0 : 1) + (has_info ? 1 : 0);
  }
};

// Calls visit(function) for each that a library may have, always in the same order.
template <typename Visit>
constexpr void for_each_mpi_function(Visit visit) {
  for (std::size_t call = 0; call < kMpiCallCount; call++) {
    const MpiCall& spec = kMpiCalls[call];
    const bool counts = spec.shape == MpiShape::kReceive || spec.amount != MpiAmount::kNone ||
                        (spec.shape == MpiShape::kCollective && spec.arguments > 1);
    for (int form = 0; form < spec.forms; form++) {
      MpiFunction function{static_cast<std::uint8_t>(call), static_cast<MpiForm>(form)};
      visit(function);
      function.large_counts = true;
      if (counts) visit(function);
    }
  }
}

inline constexpr std::size_t kMpiFunctionCount = [] {
  std::size_t count = 0;
  for_each_mpi_function([&](MpiFunction) { count++; });
  return count;
}();

// What the probe calls, and does not stand in for. Their bindings come first; then those of the
// functions above, in order.
enum class MpiHelper : std::uint32_t {
  kCommRank,
  kCommSize,
  kCommRemoteSize,
  kCommTestInter,
  kCommGroup,
  kCommRemoteGroup,
  kCommGetParent,
  kCommFree,
  kGroupTranslateRanks,
  kGroupFree,
  kTypeSize,
  kErrorClass,
  // Bound only in Open MPI, whose predefined handles are addresses.
  kCommF2c,
  kTypeF2c,
  kRequestF2c,
  kClockSyncWanted,  // No function: bound to any address under --clock-sync.
  kCount,
};

inline constexpr const char* kMpiHelperNames[] = {
    "PMPI_Comm_rank",       "PMPI_Comm_size",   "PMPI_Comm_remote_size",
    "PMPI_Comm_test_inter", "PMPI_Comm_group",  "PMPI_Comm_remote_group",
    "PMPI_Comm_get_parent", "PMPI_Comm_free",   "PMPI_Group_translate_ranks",
    "PMPI_Group_free",      "PMPI_Type_size_x", "PMPI_Error_class",
    "PMPI_Comm_f2c",        "PMPI_Type_f2c",    "PMPI_Request_f2c"};

inline constexpr BindingFamily kMpiBindings{3};

constexpr Binding mpi_helper_binding(MpiHelper helper) {
  return binding(kMpiBindings, static_cast<std::uint32_t>(helper));
}
constexpr Binding mpi_function_binding(std::size_t place) {
  return binding(kMpiBindings, static_cast<std::uint32_t>(MpiHelper::kCount) + place);
}
static_assert(static_cast<std::size_t>(MpiHelper::kCount) + kMpiFunctionCount <=
              kBindingsPerFamily);

}  // namespace mixtrace::protocol
