// I/O on a timeline.
#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "analysis/tracks.h"
#include "probes/io/io_names.h"
#include "probes/io/topic.h"
#include "probes/io/wire.h"

namespace mixtrace::views {
namespace {

using analysis::TrackedThreads;
using protocol::IoDirection;
using trace::TrackedProcess;

// Records are in the order of their start, so a call comes before those inside it.
void draw_calls(const analysis::Scope& scope, const TrackedProcess& process,
                const std::vector<trace::TrackRecord>& records, const TrackedThreads& threads,
                LaneSink& sink) {
  const analysis::IoNames names(process);
  const std::vector<bool> selected = analysis::select_paths(scope, process);
  for (const trace::TrackRecord& record : records) {
    if (record.type != protocol::kIoIntervalRecord || !selected[trace::index_of(record.path)])
      continue;
    const auto call = record.as<protocol::IoInterval>();
    const std::optional<trace::StreamId> stream = threads.stream_of(record.tid);
    if (!stream || !analysis::is_understood(call.key)) continue;

    std::vector<LaneSink::Detail> details;
    const auto add = [&](std::string_view name, std::string text) {
      if (text.empty()) return;
      // In place, as GCC 12 takes the other members of a moved variant for uninitialised.
      details.emplace_back().name = name;
      details.back().value = std::move(text);
    };
    add("layer", std::string(io_api_name(call.key.function.spec().api)));
    add("file", names.of(call.key.file));
    add("dataset", names.of(call.key.object));
    if (call.key.direction == IoDirection::kMap) {
      details.push_back({"mapped_bytes", call.bytes});
    } else if (call.key.direction != IoDirection::kNone && call.key.is_sized != 0) {
      details.push_back(
          {call.key.direction == IoDirection::kRead ? "read_bytes" : "written_bytes", call.bytes});
    }
    add("error", names.error(call.key));

    const LaneSink::Lane lane = sink.thread_lane(*stream, "I/O");
    const std::vector<std::string> stack = names.stack(call.key);
    const trace::Nanos end = record.time + process.duration(call.ticks);
    sink.interval(lane, {stack.back(), record.time, end,
                         static_cast<std::uint32_t>(stack.size() - 1), details});
    if (call.ends_short_calls != 0) {
      sink.instant(lane, fmt::format("from here, {} only if it takes 1 ms", stack.back()), end,
                   details);
    }
  }
}

void draw_totals(const TrackedProcess& process, const std::vector<trace::TrackRecord>& records,
                 trace::StreamId stream, LaneSink& sink) {
  using Series = std::pair<std::uint64_t, std::uint64_t>;
  const auto lane_of = [&](Series series) -> std::optional<LaneSink::Lane> {
    const auto [api, direction] = series;
    if (api >= protocol::kIoApiCount) return std::nullopt;
    const bool reads = direction == static_cast<std::uint64_t>(IoDirection::kRead);
    return sink.counter_lane(stream,
                             fmt::format("{} {}", io_api_name(static_cast<protocol::IoApi>(api)),
                                         reads ? "read" : "written"),
                             LaneSink::Unit::kBytes);
  };

  std::map<Series, trace::Nanos> latest;
  for (const trace::TrackRecord& record : records) {
    if (record.type != protocol::kIoSampleRecord) continue;
    const auto sample = record.as<protocol::IoSample>();
    const Series series{sample.api, sample.direction};
    const std::optional<LaneSink::Lane> lane = lane_of(series);
    if (!lane) continue;
    const trace::Nanos changed =
        record.time - std::min(record.time, process.duration(sample.ticks_unchanged));
    if (sample.ticks_unchanged != 0 && changed > latest[series]) {
      sink.sample(*lane, changed, static_cast<double>(sample.bytes_before));
    }
    sink.sample(*lane, record.time, static_cast<double>(sample.bytes));
    latest[series] = record.time;
  }

  // The tally has what came after the last sample.
  for (const trace::TrackTally& tally : process.tallies) {
    const Series series{tally.key.words[0], tally.key.words[1]};
    if (tally.type != protocol::kIoTotal || !latest.contains(series)) continue;
    const std::uint64_t changed = tally.counters[protocol::kIoChangedAt];
    const std::uint64_t sampled = tally.counters[protocol::kIoSampledAt];
    const std::optional<LaneSink::Lane> lane = lane_of(series);
    if (!lane || changed <= sampled) continue;
    sink.sample(*lane, latest[series] + process.duration(changed - sampled),
                static_cast<double>(tally.counters[protocol::kIoTotalBytes]));
  }
}

}  // namespace

void draw_io(const TopicQuery& query, LaneSink& sink) {
  analysis::read_track(query.scope, protocol::kIoTrack,
                       [&](const TrackedProcess& process, const TrackedThreads& threads) {
                         const std::vector<trace::TrackRecord> records = process.records_by_time();
                         draw_calls(query.scope, process, records, threads, sink);
                         if (const auto stream = threads.stream_of(0)) {
                           draw_totals(process, records, *stream, sink);
                         }
                       });
}

}  // namespace mixtrace::views
