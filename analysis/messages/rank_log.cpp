#include "analysis/messages/rank_log.h"

#include <xxhash.h>

#include <algorithm>
#include <cctype>
#include <map>
#include <memory>
#include <optional>
#include <unordered_map>
#include <utility>

#include "analysis/messages/open_requests.h"

namespace mixtrace::trace::mpi {
namespace {

using protocol::kMpiAnySource;
using protocol::kMpiAnyTag;
using protocol::kMpiNoPeer;
using protocol::kMpiOutside;
using protocol::MpiForm;
using protocol::MpiKind;
using protocol::MpiRecord;
using protocol::MpiShape;

template <typename... Numbers>
std::uint64_t hash_of(Numbers... numbers) {
  const std::uint64_t words[] = {static_cast<std::uint64_t>(numbers)...};
  return XXH3_64bits(words, sizeof words);
}

// World ranks, in runs with a fixed step. The MPI probe cuts equal groups into equal runs.
class Group {
 public:
  void add(std::int32_t first, std::int32_t step, std::uint64_t count) {
    if (count == 0 || count > static_cast<std::uint64_t>(INT32_MAX - size_)) return;
    runs_.push_back({size_, first, step});
    size_ += static_cast<std::int32_t>(count);
    hash_ = hash_of(hash_, first, step, count);
  }

  std::int32_t size() const { return size_; }
  std::uint64_t hash() const { return hash_; }

  std::int32_t world_rank(std::int32_t rank) const {
    if (rank < 0) return rank;
    if (rank >= size_) return kMpiOutside;
    const Run& run = *(std::partition_point(runs_.begin(), runs_.end(),
                                            [&](const Run& other) { return other.start <= rank; }) -
                       1);
    const std::int64_t world = run.first + std::int64_t{run.step} * (rank - run.start);
    return world < 0 || world > INT32_MAX ? kMpiOutside : static_cast<std::int32_t>(world);
  }

 private:
  struct Run {
    std::int32_t start, first, step;
  };
  std::vector<Run> runs_;
  std::int32_t size_ = 0;
  std::uint64_t hash_ = 0;
};

struct Members {
  Group local, remote;

  const Group& peers() const { return remote.size() > 0 ? remote : local; }
};

struct Known {
  CommunicatorId id{};
  std::shared_ptr<const Members> members;
};

// The records of one process, in time order.
class Resolver {
 public:
  void add(StreamId stream, Nanos time, const MpiRecord& record) {
    Thread& thread = threads_[stream];
    if ((record.flags & MpiRecord::kEnters) != 0) {
      // One that is still open called the program back, or was left by an exception.
      thread.own.clear();
      thread.call = log_.calls.size();
      log_.calls.push_back({time, time, stream, record.call, record.form});
    }
    if (record.is_definition()) {
      define(thread, record);
    } else if (thread.call != kNoCall && log_.calls[thread.call].function == record.call) {
      act(thread, record);
      if ((record.flags & MpiRecord::kLeaves) != 0) leave(thread, time, record);
    }
  }

  std::optional<RankLog> finish(Nanos lost_until) {
    if (log_.summary.world_size == 0) return std::nullopt;
    log_.summary.lost_until = lost_until;
    requests_.for_each([&](const auto& request) {
      if (request.cancel_asked) drop(request.operation);
    });
    std::erase_if(log_.operations, [](const Operation& each) { return each.posted == kNoCall; });
    return std::move(log_);
  }

 private:
  struct Pending {
    std::size_t operation = 0;
    std::shared_ptr<const Members> members;  // Of a wildcard, whose communicator may be freed.
  };
  struct Thread {
    std::uint32_t call = kNoCall;
    std::vector<Pending> own;  // Those that end with the call.
    Members members;           // Of the communicator that comes next.
  };
  struct Persistent {
    MpiRecord record;
    Known communicator;
  };

  Known find(std::uint64_t handle) const {
    const auto found = communicators_.find(handle);
    return found == communicators_.end() ? Known{} : found->second;
  }

  // `lineage` is what all members agree on.
  Known make_communicator(std::uint64_t lineage, std::shared_ptr<const Members> members) {
    const std::uint64_t local = members->local.hash(), remote = members->remote.hash();
    const std::uint64_t kin = hash_of(lineage, std::min(local, remote), std::max(local, remote));
    const CommunicatorId id{hash_of(kin, siblings_[kin]++)};
    log_.communicators.push_back(
        {id, 0U + members->local.size() + members->remote.size(), members->remote.size() > 0});
    return {id, std::move(members)};
  }

  void define_world(const MpiRecord& record) {
    Members world, self;
    world.local.add(0, 1, record.bytes);
    self.local.add(record.peer, 0, 1);
    if (record.peer < 0 || record.peer >= world.local.size()) return;
    log_.summary.rank = record.peer;
    log_.summary.world_size = world.local.size();
    communicators_[record.communicator] = make_communicator(1, std::make_shared<Members>(world));
    communicators_[record.request] = make_communicator(2, std::make_shared<Members>(self));
  }

  void define_communicator(Thread& thread, const MpiRecord& record) {
    const Known parent = find(record.request);
    std::shared_ptr<const Members> members =
        std::make_shared<Members>(std::exchange(thread.members, {}));
    if ((record.flags & MpiRecord::kSameMembers) != 0) members = parent.members;
    communicators_[record.communicator] =
        members && members->local.size() > 0
            ? make_communicator(hash_of(parent.id, record.tag), std::move(members))
            : Known{};
  }

  void define(Thread& thread, const MpiRecord& record) {
    if (record.kind == MpiKind::kWorld) return define_world(record);
    if (record.kind == MpiKind::kCommunicator) return define_communicator(thread, record);
    if (record.kind == MpiKind::kMembers || record.kind == MpiKind::kRemoteMembers) {
      Group& group =
          record.kind == MpiKind::kMembers ? thread.members.local : thread.members.remote;
      return group.add(record.peer, record.tag, record.bytes);
    }
    Known communicator = find(record.communicator);
    // Members may start persistent collectives in different orders, so each is a series of its own.
    if (record.kind == MpiKind::kCollective && communicator.members) {
      communicator = make_communicator(hash_of(communicator.id), communicator.members);
    }
    persistent_[record.request] = {record, std::move(communicator)};
  }

  void act(Thread& thread, const MpiRecord& record) {
    switch (record.kind) {
      case MpiKind::kSend:
      case MpiKind::kReceive:
      case MpiKind::kCollective:
        return post(thread, record, find(record.communicator));
      case MpiKind::kActivate:
        return activate(thread, record);
      case MpiKind::kCancel:
        if (auto* request = requests_.find(record.request, 0, UINT64_MAX))
          request->cancel_asked = true;
        return;
      case MpiKind::kComplete:
        return record.request == 0 ? complete_own(thread, record)
                                   : complete_request(thread, record);
      default:
        return;
    }
  }

  void activate(Thread& thread, const MpiRecord& record) {
    const bool replaced = record.communicator != 0;
    const auto found = persistent_.find(replaced ? record.communicator : record.request);
    if (found == persistent_.end()) return;
    Persistent started = found->second;
    started.record.request = record.request;
    post(thread, started.record, started.communicator);
    if (replaced) persistent_[record.request] = std::move(started);
  }

  void post(Thread& thread, const MpiRecord& record, const Known& communicator) {
    Operation operation{.communicator = communicator.id,
                        .bytes = record.bytes,
                        .posted = thread.call,
                        .tag = record.tag,
                        .function = record.call,
                        .form = record.form};
    operation.role = record.kind == MpiKind::kSend                ? Role::kSend
                     : record.kind == MpiKind::kCollective        ? Role::kCollective
                     : operation.spec().shape == MpiShape::kProbe ? Role::kProbe
                                                                  : Role::kReceive;
    Pending pending{.operation = log_.operations.size()};
    if (!communicator.members) {
      log_.summary.unplaced++;
      operation.posted = kNoCall;
    } else {
      operation.peer = communicator.members->peers().world_rank(record.peer);
      if (record.peer == kMpiAnySource) pending.members = communicator.members;
      if (record.peer == kMpiNoPeer && operation.role != Role::kCollective) {
        operation.posted = kNoCall;
      }
    }
    log_.operations.push_back(operation);
    if (record.request != 0) {
      requests_.post(record.request, thread.call, std::move(pending));
    } else if (record.form == MpiForm::kBlocking) {
      thread.own.push_back(std::move(pending));
    }
  }

  void drop(const Pending& pending) { log_.operations[pending.operation].posted = kNoCall; }

  void complete(const Pending& pending, std::uint32_t call, const MpiRecord& status) {
    Operation& operation = log_.operations[pending.operation];
    operation.completed = call;
    if ((status.flags & MpiRecord::kFailed) != 0) return drop(pending);
    if (operation.role != Role::kReceive && operation.role != Role::kProbe) return;
    operation.bytes = status.bytes;
    if (pending.members) operation.peer = pending.members->peers().world_rank(status.peer);
    if (operation.tag == kMpiAnyTag) operation.tag = status.tag;
  }

  void complete_own(Thread& thread, const MpiRecord& status) {
    for (const Pending& pending : thread.own) complete(pending, thread.call, status);
    thread.own.clear();
  }

  // A wait can mean only a request that was posted before the wait began.
  void complete_request(const Thread& thread, MpiRecord status) {
    const auto* const request = requests_.find(status.request, 0, thread.call);
    if (request == nullptr) return;
    if (!request->cancel_asked) status.flags = 0;
    complete(request->operation, thread.call, status);
    requests_.close(*request);
  }

  void leave(Thread& thread, Nanos time, const MpiRecord& record) {
    complete_own(thread, record);
    Call& call = log_.calls[std::exchange(thread.call, kNoCall)];
    call.end = time;
    call.returned = true;
  }

  RankLog log_;
  std::map<StreamId, Thread> threads_;
  std::unordered_map<std::uint64_t, Known> communicators_;
  std::unordered_map<std::uint64_t, std::uint64_t> siblings_;
  std::unordered_map<std::uint64_t, Persistent> persistent_;
  analysis::OpenRequests<Pending> requests_;  // The place of each is the call that posted it.
};

class Collector final : public MpiSink {
 public:
  explicit Collector(const Metadata& metadata) : metadata_(metadata) {}

  void add(StreamId stream, Nanos time, const MpiRecord& record) override {
    const Stream& thread = metadata_.streams[index_of(stream)];
    processes_[{thread.session, thread.pid}].add(stream, time, record);
  }

  void lost(Nanos until) override { lost_until_ = std::max(lost_until_, until); }

  std::vector<RankLog> finish() {
    std::vector<RankLog> logs;
    for (auto& [process, resolver] : processes_) {
      std::optional<RankLog> log = resolver.finish(lost_until_);
      if (!log) continue;
      log->summary.finalized =
          std::any_of(log->calls.rbegin(), log->calls.rend(), [&](const Call& call) {
            return call.spec().shape == MpiShape::kFinalize && call.begin > lost_until_;
          });
      logs.push_back(std::move(*log));
    }
    return logs;
  }

 private:
  const Metadata& metadata_;
  std::map<std::pair<SessionId, std::int32_t>, Resolver> processes_;
  Nanos lost_until_ = 0;
};

}  // namespace

std::vector<RankLog> read_rank_logs(const Reader& reader) {
  Collector collector(reader.metadata());
  reader.read_mpi_records(collector);
  return collector.finish();
}

}  // namespace mixtrace::trace::mpi
