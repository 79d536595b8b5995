// Collectives, the calls that make communicators, and the two ends of MPI's life.
#include "probes/mpi/runtime/invocation.h"

namespace mixtrace::runtime::mpi {
namespace {

using protocol::MpiAmount;

constexpr int kSyncRounds = 16;
constexpr int kSyncTag = -2;  // In the trace only, where no message of the program can have it.

// For --clock-sync. The program cannot see messages on it.
constinit Word sync_communicator = 0;

template <std::size_t kPlace, typename... Arguments>
int call_unobserved(Arguments... arguments) {
  return bound<int (*)(Arguments...)>(protocol::mpi_function_binding(kPlace))(arguments...);
}

std::uint64_t positive(std::int64_t count) { return count > 0 ? count : 0; }

int peer_count(Word communicator) {
  const int remote = remote_size(communicator);
  return remote > 0 ? remote : local_size(communicator);
}

std::uint64_t sum_of_counts(const Invocation& call, int peers) {
  const protocol::MpiCall& spec = call.spec();
  const bool has_types = spec.amount == MpiAmount::kCountsAndTypes;
  const Word counts = call[spec.count], types = call[spec.type];
  if (counts == 0 || (has_types && types == 0)) return 0;
  std::uint64_t sum = 0;
  for (int peer = 0; peer < peers; peer++) {
    const std::uint64_t count =
        positive(call.function.large_counts ? pointer<std::int64_t>(counts)[peer]
                                            : pointer<int>(counts)[peer]);
    sum += has_types && count > 0 ? count * type_size(handle_at(types, peer)) : count;
  }
  return has_types || sum == 0 ? sum : sum * type_size(as_handle(types));
}

// The communicator, or the file, which is a pointer in both libraries.
Word subject_of(const Invocation& call) {
  const protocol::MpiCall& spec = call.spec();
  if (spec.shape == MpiShape::kFinalize) return library.world;
  if (spec.shape == MpiShape::kFileClose) return call[0] != 0 ? *pointer<Word>(call[0]) : 0;
  if (spec.communicator == protocol::MpiCall::kAbsent) return 0;
  return spec.shape == MpiShape::kFile ? call[0] : as_handle(call[spec.communicator]);
}

MpiRecord describe_collective(const Invocation& call) {
  const std::int8_t root = call.spec().peer;
  MpiRecord record{.communicator = subject_of(call),
                   .kind = MpiKind::kCollective,
                   .peer = root >= 0 ? as_peer(call[root]) : protocol::kMpiNoPeer};
  // In the root's group of an intercommunicator, the counts may be anything.
  if (root < 0 || record.peer >= 0) record.bytes = amount_of(call);
  return record;
}

void log_members(const Invocation& call, Ticks time, Word communicator, MpiKind kind, int size) {
  constexpr int kBatch = 64;
  Word group = 0, world = 0;
  call_helper(kind == MpiKind::kMembers ? MpiHelper::kCommGroup : MpiHelper::kCommRemoteGroup,
              communicator, &group);
  call_helper(MpiHelper::kCommGroup, library.world, &world);
  MpiRecord run{.kind = kind};
  for (int first = 0; first < size; first += kBatch) {
    const int count = size - first < kBatch ? size - first : kBatch;
    int ranks[kBatch], world_ranks[kBatch];
    for (int index = 0; index < count; index++) ranks[index] = first + index;
    call_helper(MpiHelper::kGroupTranslateRanks, group, count, +ranks, world, +world_ranks);
    for (int index = 0; index < count; index++) {
      const int rank = world_ranks[index] >= 0 ? world_ranks[index] : protocol::kMpiOutside;
      if (run.bytes == 1) run.tag = rank - run.peer;
      if (run.bytes > 1 && rank != run.peer + run.tag * static_cast<std::int64_t>(run.bytes)) {
        call.log(time, run);
        run = {.kind = kind};
      }
      if (run.bytes++ == 0) run.peer = rank;
    }
  }
  call.log(time, run);
  call_helper(MpiHelper::kGroupFree, &group);
  call_helper(MpiHelper::kGroupFree, &world);
}

void log_communicator(const Invocation& call) {
  const protocol::MpiCall& spec = call.spec();
  const bool is_file = spec.shape == MpiShape::kFileOpen;
  const Word made = is_file ? *pointer<Word>(call[spec.result]) : handle_at(call[spec.result]);
  if (made == library.null_communicator) return;
  const Ticks time = read_clock();
  MpiRecord record{.communicator = made,
                   .request = spec.shape == MpiShape::kBridge ? 0 : subject_of(call),
                   .kind = MpiKind::kCommunicator,
                   .tag = spec.tag >= 0 ? static_cast<int>(call[spec.tag]) : 0};
  if (is_file || spec.shape == MpiShape::kDuplicate) {
    record.flags = MpiRecord::kSameMembers;
  } else {
    log_members(call, time, made, MpiKind::kMembers, local_size(made));
    if (const int size = remote_size(made); size > 0) {
      log_members(call, time, made, MpiKind::kRemoteMembers, size);
    }
  }
  call.log(time, record);
}

void exchange_for_clock(int peer, bool sends) {
  const Invocation sync{{protocol::mpi_call_of(MpiShape::kClockSync)}, nullptr, nullptr};
  char byte = 0;
  sync.log(read_clock(),
           {.communicator = library.world,
            .kind = sends ? MpiKind::kSend : MpiKind::kReceive,
            .peer = peer,
            .tag = kSyncTag},
           MpiRecord::kEnters);
  if (sends) {
    call_unobserved<place_of("Send")>(&byte, 0, library.byte_type, peer, 0, sync_communicator);
  } else {
    call_unobserved<place_of("Recv")>(&byte, 0, library.byte_type, peer, 0, sync_communicator,
                                      library.ignored_status);
  }
  sync.log(read_clock(), {}, MpiRecord::kLeaves);
}

// Rank 0 plays ping-pong with each of the others in turn.
void synchronise_clocks() {
  const bool leads = library.rank == 0;
  for (int other = 1; other < (leads ? library.size : 2); other++) {
    for (int round = 0; round < kSyncRounds; round++) {
      exchange_for_clock(leads ? other : 0, leads);
      exchange_for_clock(leads ? other : 0, !leads);
    }
  }
}

}  // namespace

std::uint64_t amount_of(const Invocation& call) {
  const protocol::MpiCall& spec = call.spec();
  switch (spec.amount) {
    case MpiAmount::kNone:
      return 0;
    case MpiAmount::kCounts:
    case MpiAmount::kCountsAndTypes:
      return sum_of_counts(call, peer_count(subject_of(call)));
    case MpiAmount::kLocalCounts:
      return sum_of_counts(call, local_size(subject_of(call)));
    default:
      break;
  }
  if (spec.amount == MpiAmount::kUnlessInPlace && call[spec.count - 1] == library.in_place)
    return 0;
  std::uint64_t count =
      positive(call.function.large_counts ? static_cast<std::int64_t>(call[spec.count])
                                          : static_cast<int>(call[spec.count]));
  if (spec.amount == MpiAmount::kPerPeer) count *= peer_count(subject_of(call));
  return count == 0 ? 0 : count * type_size(as_handle(call[spec.type]));
}

int observe_collective(const Invocation& call) {
  MpiRecord record = describe_collective(call);
  if (call.spec().shape == MpiShape::kCollective) return run_operations(call, &record, 1, false);
  const InsideLibrary inside;
  return run_operations(call, &record, 1, false);
}

// A communicator that the library makes for itself is noted too, as its handle may be an old one.
int observe_constructor(const Invocation& call) {
  const protocol::MpiCall& spec = call.spec();
  int result = kSuccess;
  if (spec.shape == MpiShape::kGroup || spec.duplicates_later() || InsideLibrary::now()) {
    result = call.run();
  } else if (spec.shape == MpiShape::kDuplicate) {
    // Its attribute callbacks are the program's code.
    MpiRecord record = describe_collective(call);
    result = run_operations(call, &record, 1, false);
  } else {
    result = observe_collective(call);
  }
  if (result == kSuccess) log_communicator(call);
  return result;
}

int observe_init(const Invocation& call) {
  const Ticks begin = read_clock();
  const int result = call.run();
  // MPICH's MPI_Init may call MPI_Init_thread.
  if (result != kSuccess || library.ready || !learn_library()) return result;
  call.log(begin,
           {.communicator = library.world,
            .request = library.self,
            .bytes = positive(library.size),
            .kind = MpiKind::kWorld,
            .peer = library.rank},
           MpiRecord::kEnters);
  call.log(read_clock(), {}, MpiRecord::kLeaves);
  if (bound<void*>(protocol::mpi_helper_binding(MpiHelper::kClockSyncWanted)) != nullptr &&
      call_unobserved<place_of("Comm_dup")>(library.world, &sync_communicator) == kSuccess) {
    synchronise_clocks();
  }
  return result;
}

int observe_finalize(const Invocation& call) {
  MpiRecord record = describe_collective(call);
  int result = kSuccess;
  if (sync_communicator == 0) {
    result = run_operations(call, &record, 1, false);
  } else {
    // The barrier takes the wait for the last rank, which would otherwise fall into the rounds.
    call.log(read_clock(), record, MpiRecord::kEnters);
    call_unobserved<place_of("Barrier")>(sync_communicator);
    call.log(read_clock(), {}, MpiRecord::kLeaves);
    synchronise_clocks();
    call_helper(MpiHelper::kCommFree, &sync_communicator);
    sync_communicator = 0;
    result = call.run();
  }
  library.ready = false;
  return result;
}

}  // namespace mixtrace::runtime::mpi
