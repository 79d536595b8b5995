// The part of a LaneSink that all viewers share.
//
// A topic reports intervals that may overlap, such as two pending requests, but a viewer cannot
// draw them on top of each other. So each lane has rows, and an interval takes the first row that
// is free when it begins:
//
//   row 0   [--- send ---]   [- recv -]
//   row 1        [---- wait ----]
//
// LaneLayout also keeps the list of lanes, and drops or cuts what lies outside -r and --tid. A
// viewer derives from it, and only writes what it is given.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "analysis/scope.h"
#include "views/table/topic.h"

namespace mixtrace::views {

class LaneLayout : public LaneSink {
 public:
  struct Info {
    const analysis::Task* task = nullptr;  // Null if it is not selected.
    std::string name;
    std::optional<Unit> unit;  // Only a counter has one.
  };

  // Intervals that would need more rows than `most_rows` are left out.
  LaneLayout(const analysis::Scope& scope, std::uint32_t most_rows);

  // Asks each topic that the trace holds.
  void draw_topics(Topics topics, analysis::FunctionNames& names);
  std::uint64_t crowded_out() const { return crowded_out_; }

  Lane thread_lane(trace::StreamId stream, std::string_view name) final;
  Lane counter_lane(trace::StreamId stream, std::string_view name, Unit unit) final;
  void interval(Lane lane, const Interval& interval) final;
  void instant(Lane lane, std::string_view name, trace::Nanos time,
               std::span<const Detail> details) final;
  void sample(Lane lane, trace::Nanos time, double value) final;

 protected:
  const std::vector<Info>& lanes() const { return lanes_; }

  // These get what is in view, cut to it. Intervals of one row never overlap.
  virtual void put_interval(Lane lane, const Interval& interval) = 0;
  virtual void put_instant(Lane lane, std::string_view name, trace::Nanos time,
                           std::span<const Detail> details) = 0;
  virtual void put_sample(Lane lane, trace::Nanos time, double value) = 0;

 private:
  struct Sample {
    trace::Nanos time;
    double value;
  };

  Lane find_lane(const analysis::Task* task, std::string_view name, std::optional<Unit> unit);
  bool is_selected(Lane lane) const { return lanes_[trace::index_of(lane)].task != nullptr; }

  const analysis::Scope& scope_;
  const std::uint32_t most_rows_;
  std::vector<const analysis::Task*> thread_of_stream_, process_of_stream_;
  std::vector<Info> lanes_;
  std::map<std::tuple<const analysis::Task*, std::string, bool>, Lane> by_name_;
  std::vector<std::vector<trace::Nanos>> busy_until_;  // By lane, then row.
  std::map<Lane, Sample> before_view_;                 // The value with which the view starts.
  std::uint64_t crowded_out_ = 0;
};

}  // namespace mixtrace::views
