#include "analysis/tracks.h"

#include <utility>
#include <vector>

namespace mixtrace::analysis {

using trace::StreamId;

std::optional<StreamId> TrackedThreads::stream_of(std::int32_t tid) const {
  if (const auto found = streams.find(tid); found != streams.end()) return found->second;
  if (!selected.empty()) return selected.begin()->second;
  return streams.empty() ? std::nullopt : std::optional(streams.begin()->second);
}

void read_track_of_all_threads(
    const Scope& scope, trace::Track track,
    const std::function<void(trace::TrackedProcess&, const TrackedThreads&)>& visit) {
  const std::vector<trace::Stream>& streams = scope.metadata().streams;
  std::map<std::pair<std::int32_t, std::int32_t>, std::vector<StreamId>> by_process;
  for (std::uint32_t id = 0; id < streams.size(); id++)
    by_process[{streams[id].rank, streams[id].pid}].push_back(StreamId{id});
  std::vector<bool> is_selected(streams.size());
  for (const StreamId id : scope.streams()) is_selected[trace::index_of(id)] = true;

  scope.reader().read_track(track, [&](trace::TrackedProcess& process) {
    TrackedThreads threads{.selects_all = scope.streams().size() == streams.size()};
    for (const StreamId id : by_process[{process.rank, process.pid}]) {
      const trace::Stream& stream = scope.stream(id);
      // A pid outlasts exec. The recorder's two clocks may differ a little, hence the stream's end.
      if (stream.end < process.start || stream.start > process.end) continue;
      const auto known = threads.streams.find(stream.tid);
      const auto distance = [&](StreamId other) {
        const trace::Nanos start = scope.stream(other).start;
        return start > process.start ? start - process.start : process.start - start;
      };
      if (known == threads.streams.end() || distance(id) < distance(known->second))
        threads.streams[stream.tid] = id;
    }
    for (const auto& [tid, id] : threads.streams) {
      if (is_selected[trace::index_of(id)]) threads.selected.emplace(tid, id);
    }
    if (threads.selects(0)) visit(process, threads);
  });
}

void read_track(const Scope& scope, trace::Track track,
                const std::function<void(trace::TrackedProcess&, const TrackedThreads&)>& visit) {
  read_track_of_all_threads(
      scope, track, [&](trace::TrackedProcess& process, const TrackedThreads& threads) {
        const auto is_excluded = [&](const auto& entry) { return !threads.selects(entry.tid); };
        std::erase_if(process.tallies, is_excluded);
        process.filter_records(std::not_fn(is_excluded));
        visit(process, threads);
      });
}

bool has_any_track(const trace::Reader& reader) {
  for (int track = 0; track < protocol::kTrackLimit; track++) {
    if (reader.has_track(static_cast<trace::Track>(track))) return true;
  }
  return false;
}

std::vector<bool> select_paths(const Scope& scope, const trace::TrackedProcess& process) {
  using protocol::FunctionRule;
  std::vector<bool> selected(process.paths.size(), !scope.settings().has_selection);
  std::vector<bool> excluded(process.paths.size());
  for (std::size_t id = 1; id < process.paths.size(); id++) {
    const std::uint32_t parent = trace::index_of(process.paths[id].parent);
    const FunctionRule& rule = scope.filters()[trace::index_of(process.paths[id].function)].rule;
    excluded[id] = excluded[parent] || rule.has(FunctionRule::kExclude);
    selected[id] = !excluded[id] && (selected[parent] || rule.has(FunctionRule::kSelect));
  }
  return selected;
}

}  // namespace mixtrace::analysis
