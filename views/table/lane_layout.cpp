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

void LaneLayout::draw_topics(Topics topics, analysis::FunctionNames& names) {
  for (const Topic* topic : topics_in(topics, scope_.reader())) {
    if (topic->draw != nullptr) topic->draw({scope_, names, {}}, *this);
  }
  for (const auto& [lane, last] : before_view_) put_sample(lane, scope_.range_begin(), last.value);
}

LaneSink::Lane LaneLayout::find_lane(const analysis::Task* task, std::string_view name,
                                     std::optional<Unit> unit) {
  const auto [entry, is_new] = by_name_.try_emplace({task, std::string(name), unit.has_value()},
                                                    static_cast<Lane>(lanes_.size()));
  if (is_new) {
    lanes_.push_back({task, std::string(name), unit});
    busy_until_.emplace_back();
  }
  return entry->second;
}

LaneSink::Lane LaneLayout::thread_lane(trace::StreamId stream, std::string_view name) {
  return find_lane(thread_of_stream_[index_of(stream)], name, std::nullopt);
}

LaneSink::Lane LaneLayout::counter_lane(trace::StreamId stream, std::string_view name, Unit unit) {
  return find_lane(process_of_stream_[index_of(stream)], name, unit);
}

void LaneLayout::interval(Lane lane, const Interval& interval) {
  Interval placed = interval;
  placed.begin = std::max(interval.begin, scope_.range_begin());
  placed.end = std::min(std::max(interval.end, interval.begin), scope_.range_end());
  if (!is_selected(lane) || placed.end < placed.begin) return;
  std::vector<trace::Nanos>& rows = busy_until_[index_of(lane)];
  while (placed.row < rows.size() && rows[placed.row] > placed.begin) placed.row++;
  if (placed.row >= most_rows_) {
    crowded_out_++;
    return;
  }
  if (placed.row >= rows.size()) rows.resize(placed.row + 1);
  rows[placed.row] = placed.end;
  put_interval(lane, placed);
}

void LaneLayout::instant(Lane lane, std::string_view name, trace::Nanos time,
                         std::span<const Detail> details) {
  if (is_selected(lane) && time >= scope_.range_begin() && time <= scope_.range_end()) {
    put_instant(lane, name, time, details);
  }
}

void LaneLayout::sample(Lane lane, trace::Nanos time, double value) {
  if (!is_selected(lane) || time > scope_.range_end() || !std::isfinite(value)) return;
  if (time >= scope_.range_begin()) return put_sample(lane, time, value);
  Sample& last = before_view_[lane];
  if (time >= last.time) last = {time, value};
}

}  // namespace mixtrace::views
