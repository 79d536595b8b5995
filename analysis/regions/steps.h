// Sums the passes of iteration regions by their number, to tell which was slow, where and why.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "analysis/regions/region_log.h"

namespace mixtrace::analysis {

// Times are those of one thread. A step takes as long as the slowest that has a part in it.
struct StepRow {
  std::string name;
  std::int64_t number = 0;
  std::uint64_t count = 0, unfinished = 0;
  trace::Nanos start = 0;
  trace::Nanos min = 0, mean = 0, max = 0;
  std::int32_t slowest_rank = trace::kNoRank;
  trace::Nanos median = 0;  // Of `max`, over all steps of the name.

  // The region inside it that lasted furthest beyond its own median. Empty if none explains much.
  std::string cause;
  trace::Nanos cause_excess = 0;
  std::int32_t cause_rank = trace::kNoRank;
};

class StepCollector {
 public:
  explicit StepCollector(const Scope& scope) : scope_(scope) {}

  // Of one process, by their beginning.
  void add(std::span<const Annotation> annotations);
  // By name, then number.
  std::vector<StepRow> rows() const;

 private:
  using RegionId = std::uint32_t;

  using Times = std::vector<std::pair<RegionId, trace::Nanos>>;

  struct Part {
    trace::StreamId stream{};
    std::uint64_t count = 0, unfinished = 0;
    trace::Nanos start = 0, time = 0;
    Times inside;
    Times beside;  // Summed over the process's threads that are in no step, such as OpenMP's.
  };
  using Steps = std::map<std::int64_t, std::vector<Part>>;

  Part& part_for(const Annotation& step);
  void add_time(Times& times, const Annotation& region, const Annotation& step);
  std::vector<trace::Nanos> usual_times(const Steps& steps, Times Part::*where) const;
  StepRow sum_parts(const std::vector<Part>& parts) const;
  void find_cause(const std::vector<Part>& parts, Times Part::*where,
                  const std::vector<trace::Nanos>& usual, StepRow& row) const;

  const Scope& scope_;
  std::map<std::string, Steps, std::less<>> loops_;
  std::map<std::string, RegionId, std::less<>> region_ids_;
  std::vector<std::string> region_names_;
};

}  // namespace mixtrace::analysis
