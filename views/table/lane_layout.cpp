#include "views/table/lane_layout.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace mixtrace::views {

using trace::index_of;

LaneLayout::LaneLayout(const analysis::Scope& scope, std::uint32_t most_rows)
    : scope_(scope),
      most_rows_(most_rows),
      thread_of_stream_(scope.metadata().streams.size()),
      process_of_stream_(thread_of_stream_.size()) {
  // The first thread stands for its process, or else any that is selected.
  std::map<std::pair<std::int32_t, std::int32_t>, const analysis::Task*> processes;
  for (const analysis::Task& task : scope.tasks()) {
    for (const trace::StreamId stream : task.streams) thread_of_stream_[index_of(stream)] = &task;
    const analysis::Task*& known = processes[{task.rank, task.pid}];
    if (known == nullptr || task.is_process()) known = &task;
  }
  for (std::size_t index = 0; index < process_of_stream_.size(); index++) {
    const trace::Stream& stream = scope.metadata().streams[index];
    process_of_stream_[index] = processes[{stream.rank, stream.pid}];
  }
}

void LaneLayout::draw_topics(analysis::FunctionNames& names) {
  for (const Topic* topic : topics_in(scope_.reader())) {
    if (topic->draw != nullptr) topic->draw({scope_, names, {}}, *this);
  }
  for (const auto& [track, last] : before_view_)
    put_sample(track, scope_.range_begin(), last.value);
}

LaneSink::Track LaneLayout::find_track(const analysis::Task* task, std::string_view name,
                                       std::optional<Unit> unit) {
  const auto [entry, is_new] = by_name_.try_emplace({task, std::string(name), unit.has_value()},
                                                    static_cast<Track>(tracks_.size()));
  if (is_new) {
    tracks_.push_back({task, std::string(name), unit});
    busy_until_.emplace_back();
  }
  return entry->second;
}

LaneSink::Track LaneLayout::thread_lane(trace::StreamId stream, std::string_view name) {
  return find_track(thread_of_stream_[index_of(stream)], name, std::nullopt);
}

LaneSink::Track LaneLayout::counter_lane(trace::StreamId stream, std::string_view name, Unit unit) {
  return find_track(process_of_stream_[index_of(stream)], name, unit);
}

void LaneLayout::interval(Track track, const Interval& interval) {
  Interval placed = interval;
  placed.begin = std::max(interval.begin, scope_.range_begin());
  placed.end = std::min(std::max(interval.end, interval.begin), scope_.range_end());
  if (!is_selected(track) || placed.end < placed.begin) return;
  std::vector<trace::Nanos>& rows = busy_until_[index_of(track)];
  while (placed.row < rows.size() && rows[placed.row] > placed.begin) placed.row++;
  if (placed.row >= most_rows_) {
    crowded_out_++;
    return;
  }
  if (placed.row >= rows.size()) rows.resize(placed.row + 1);
  rows[placed.row] = placed.end;
  put_interval(track, placed);
}

void LaneLayout::instant(Track track, std::string_view name, trace::Nanos time,
                         std::span<const Detail> details) {
  if (is_selected(track) && time >= scope_.range_begin() && time <= scope_.range_end()) {
    put_instant(track, name, time, details);
  }
}

void LaneLayout::sample(Track track, trace::Nanos time, double value) {
  if (!is_selected(track) || time > scope_.range_end() || !std::isfinite(value)) return;
  if (time >= scope_.range_begin()) return put_sample(track, time, value);
  Sample& last = before_view_[track];
  if (time >= last.time) last = {time, value};
}

}  // namespace mixtrace::views
