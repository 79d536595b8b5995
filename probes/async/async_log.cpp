#include "probes/async/async_log.h"

#include <sys/wait.h>

#include <algorithm>
#include <map>
#include <optional>
#include <string_view>
#include <utility>

#include "analysis/tracks.h"
#include "analysis/waits/messages.h"
#include "probes/async/pairing.h"
#include "probes/async/waiting.h"
#include "probes/async/wire.h"
#include "trace/tracks.h"

namespace mixtrace::analysis {
namespace {

using protocol::AsyncKind;
using protocol::AsyncRecord;
using trace::FunctionId;
using trace::Nanos;
using trace::StreamId;
using trace::TrackedProcess;

struct ThreadWaits {
  std::vector<WaitingTime::Span> spans;
  std::vector<Nanos> open;  // When those began that have not ended.
};
using Waits = std::map<StreamId, ThreadWaits>;

const trace::Rank* find_rank(const trace::Metadata& metadata, std::int32_t number) {
  const auto found = std::partition_point(metadata.ranks.begin(), metadata.ranks.end(),
                                          [&](const auto& rank) { return rank.number < number; });
  return found != metadata.ranks.end() && found->number == number ? &*found : nullptr;
}

bool was_cut_short(const std::optional<trace::RecordingEnd>& end) {
  return !end || end->finished_by_trigger || !end->wait_status || WIFSIGNALED(*end->wait_status);
}

class LogBuilder {
 public:
  LogBuilder(const Scope& scope, FunctionNames& names) : scope_(scope), names_(names) {}

  void add(const TrackedProcess& process, const TrackedThreads& threads) {
    log_.lacks_records |= process.lacks_records;
    const std::vector<trace::TrackRecord> records = process.records_by_time();
    if (records.empty()) return;
    const trace::Rank* const rank = find_rank(scope_.metadata(), process.rank);
    Waits waits = mpi_waits(process, rank);
    AsyncPairing pairing = pair_records(process, records, threads, waits);

    const bool ends_waiting = std::any_of(
        waits.begin(), waits.end(), [](const auto& thread) { return !thread.second.open.empty(); });
    const bool is_cut = ends_waiting || process.lacks_records ||
                        was_cut_short(rank != nullptr ? rank->end : scope_.metadata().end);
    log_.event_sets += pairing.event_set_count();
    keep(pairing.finish(process.end, is_cut ? AsyncStatus::kUnfinished : AsyncStatus::kNeverWaited),
         std::move(waits), process.end);
  }

  AsyncLog finish() {
    std::stable_sort(log_.operations.begin(), log_.operations.end(),
                     [](const auto& a, const auto& b) { return a.start < b.start; });
    return std::move(log_);
  }

 private:
  // Any MPI call that can block counts, whatever it waits for.
  Waits mpi_waits(const TrackedProcess& process, const trace::Rank* rank) {
    if (std::exchange(mpi_rank_, process.rank) != process.rank) {
      mpi_logs_ =
          rank != nullptr ? read_logs_of(*rank) : trace::mpi::read_rank_logs(scope_.reader());
    }
    Waits waits;
    mpi_lost_until_ = mpi_known_until_ = 0;
    for (const RankLog& log : mpi_logs_) {
      mpi_lost_until_ = std::max(mpi_lost_until_, log.summary.lost_until);
      for (const trace::mpi::Call& call : log.calls) {
        if (scope_.stream(call.stream).pid != process.pid) break;
        mpi_known_until_ =
            log.summary.finalized ? UINT64_MAX : std::max(mpi_known_until_, call.end);
        ThreadWaits& thread = waits[call.stream];
        // An earlier one that did not return was left by an exception, or called the program back.
        thread.open.clear();
        call.returned ? thread.spans.push_back({call.begin, call.end})
                      : thread.open.push_back(call.begin);
      }
    }
    return waits;
  }

  AsyncPairing pair_records(const TrackedProcess& process,
                            const std::vector<trace::TrackRecord>& records,
                            const TrackedThreads& threads, Waits& waits) {
    AsyncPairing pairing;
    paths_.clear();
    selected_paths_ = select_paths(scope_, process);
    for (const trace::TrackRecord& stored : records) {
      const auto record = stored.as<AsyncRecord>();
      const std::optional<StreamId> stream = threads.stream_of(stored.tid);
      if (!stream) continue;
      if (record.kind == AsyncKind::kWaitBegins) {
        waits[*stream].open.push_back(stored.time);
      } else if (record.kind == AsyncKind::kWaitEnds) {
        ThreadWaits& thread = waits[*stream];
        if (thread.open.empty()) continue;
        thread.spans.push_back({thread.open.back(), stored.time});
        thread.open.pop_back();
      } else {
        AsyncEvent event{*stream, stored.time, record, name_in(process, record),
                         text(process.text(record.error))};
        if (record.is_start()) event.origin = origin_of(process, stored.path, record, event.name);
        pairing.add(event);
      }
    }
    return pairing;
  }

  void keep(const std::vector<AsyncOperation>& operations, Waits waits, Nanos end) {
    std::map<StreamId, WaitingTime> waiting;
    for (AsyncOperation operation : operations) {
      log_.has_used_event_sets |= operation.event_set != 0;
      if (!scope_.reaches_into_range(operation.start, operation.end) ||
          !selected_.contains(operation.stream) || !is_path_selected_[operation.origin.path]) {
        continue;
      }
      ThreadWaits& thread = waits[operation.stream];
      for (const Nanos begin : std::exchange(thread.open, {})) thread.spans.push_back({begin, end});
      const WaitingTime& time =
          waiting.try_emplace(operation.stream, std::exchange(thread.spans, {})).first->second;
      const WaitingTime::Span inside{scope_.clip(operation.start), scope_.clip(operation.end)};
      operation.duration = inside.end - inside.begin;
      if (knows_waits_during(operation))
        operation.overlap = operation.duration - time.within(inside);
      log_.operations.push_back(operation);
    }
  }

  // Without the record of a wait, its time would pass for work.
  bool knows_waits_during(const AsyncOperation& operation) const {
    // The call that ends a request reads the clock once for each of the two kinds of record.
    constexpr Nanos kSlack = 1'000'000;
    return operation.start > mpi_lost_until_ &&
           (operation.event_set != 0 ||
            operation.end - std::min(operation.end, kSlack) <= mpi_known_until_);
  }

  std::string_view text(std::string_view text) {
    if (text.empty()) return {};
    const auto found = log_.texts.find(text);
    return found != log_.texts.end() ? *found : *log_.texts.emplace(text).first;
  }

  std::string_view name_in(const TrackedProcess& process, const AsyncRecord& record) {
    if (record.name != trace::TextId{} || record.kind < AsyncKind::kPosted) {
      return text(process.text(record.name));
    }
    if (record.call == 0 || record.call >= protocol::kMpiCallCount) return {};
    return text(trace::mpi::function_name({record.call, protocol::MpiForm{record.form}}));
  }

  // HDF5 reports an operation from deep inside the call that started it.
  void leave_out_hdf5(std::vector<FunctionId>& path, std::string_view operation) const {
    const auto symbol = [&](FunctionId function) -> std::string_view {
      return scope_.function(function).symbol;
    };
    while (!path.empty() &&
           (symbol(path.back()).starts_with("H5ES") || symbol(path.back()) == operation)) {
      path.pop_back();
    }
  }

  AsyncOrigin origin_of(const TrackedProcess& process, trace::PathId path,
                        const AsyncRecord& record, std::string_view operation) {
    const auto [known, is_new] = paths_.try_emplace({path, operation});
    if (is_new) {
      std::vector<FunctionId> functions = process.functions(path);
      if (record.kind == AsyncKind::kInserted) leave_out_hdf5(functions, operation);
      const bool is_selected = selected_paths_[trace::index_of(path)];
      known->second =
          path_numbers_.try_emplace({functions, is_selected}, log_.paths.size()).first->second;
      if (known->second == log_.paths.size()) {
        log_.paths.push_back(std::move(functions));
        is_path_selected_.push_back(is_selected);
      }
    }
    AsyncOrigin origin{text(process.text(record.function)), text(process.text(record.file)),
                       record.line, known->second};
    const std::vector<FunctionId>& functions = log_.paths[origin.path];
    if (functions.empty()) return origin;
    if (origin.function.empty()) origin.function = names_.of(functions.back());
    if (origin.file.empty()) {  // As in Python: the function's first line has to do.
      origin.file = scope_.function(functions.back()).file;
      origin.line = scope_.function(functions.back()).line;
    }
    return origin;
  }

  const Scope& scope_;
  FunctionNames& names_;
  const std::set<StreamId> selected_{scope_.streams().begin(), scope_.streams().end()};
  AsyncLog log_;
  std::map<std::pair<std::vector<FunctionId>, bool>, std::uint32_t> path_numbers_;
  std::vector<bool> is_path_selected_;  // By number in the log.
  // Of the latest process.
  std::vector<bool> selected_paths_;
  Nanos mpi_lost_until_ = 0, mpi_known_until_ = 0;
  std::map<std::pair<trace::PathId, std::string_view>, std::uint32_t> paths_;
  std::optional<std::int32_t> mpi_rank_;
  std::vector<RankLog> mpi_logs_;
};

}  // namespace

AsyncLog read_async_log(const Scope& scope, FunctionNames& names) {
  LogBuilder builder(scope, names);
  // A thread that --tid excludes may end what a selected one has started.
  read_track_of_all_threads(scope, protocol::kAsyncTrack,
                            [&](const TrackedProcess& process, const TrackedThreads& threads) {
                              builder.add(process, threads);
                            });
  return builder.finish();
}

}  // namespace mixtrace::analysis
