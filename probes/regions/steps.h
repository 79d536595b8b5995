// Sums the passes of iteration regions by their number, to tell which was slow, where and why.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "probes/regions/region_log.h"
#include "utils/sorted_spool.h"

namespace mixtrace::analysis {

// Times are those of one thread. A step takes as long as the slowest that has a part in it.
// Its texts last as long as the StepCollector.
struct StepRow {
  std::string_view name;
  std::int64_t number = 0;
  std::uint64_t count = 0, unfinished = 0;
  trace::Nanos start = 0;
  trace::Nanos min = 0, mean = 0, max = 0;
  std::int32_t slowest_rank = trace::kNoRank;
  trace::Nanos median = 0;  // Of `max`, over all steps of the name.

  // The region inside it that lasted furthest beyond its own median. Empty if none explains much.
  std::string_view cause;
  trace::Nanos cause_excess = 0;
  std::int32_t cause_rank = trace::kNoRank;
};

// Its memory follows the number of names and threads, and not that of steps.
class StepCollector {
 public:
  explicit StepCollector(const Scope& scope) : scope_(scope) {}

  void add(Annotations& annotations);
  // By name, then number. No add() may follow.
  void for_each_row(const std::function<void(const StepRow&)>& visit);

 private:
  using Name = const std::string*;  // In names_.

  // What a time is of.
  enum class Role : std::uint8_t {
    kStep,
    kUnfinishedStep,
    kInside,  // A region in the step.
    kBeside,  // A region in one of the process's threads that are in no step, such as OpenMP's.
  };

  // What one annotation adds to one thread's part of one step.
  struct Share {
    Name loop = nullptr;
    std::int64_t number = 0;
    std::uint64_t order = 0;
    Name region = nullptr;
    trace::Nanos start = 0, time = 0;
    trace::StreamId stream{};
    Role role{};

    bool operator<(const Share& other) const {
      if (loop != other.loop) return *loop < *other.loop;
      return std::tie(number, order) < std::tie(other.number, other.order);
    }
  };

  struct RegionTime {
    Name region = nullptr;
    Role role{};
    trace::Nanos time = 0;
  };

  struct Part {
    trace::StreamId stream{};
    std::uint64_t count = 0, unfinished = 0;
    trace::Nanos start = 0, time = 0;
    std::vector<RegionTime> regions;
  };

  struct Step {
    Name loop = nullptr;
    std::int64_t number = 0;
    std::vector<Part> parts;
  };

  // By loop, role and region: the median time in one thread's part of one step. That of the steps
  // themselves has no region.
  using Series = std::tuple<Name, Role, Name>;
  using Medians = std::map<Series, trace::Nanos>;

  Name name_of(std::string_view text);
  void add_share(const Share& share, Step& step) const;
  void for_each_step(const std::function<void(const Step&)>& visit);
  Medians find_medians();
  StepRow sum_parts(const Step& step) const;
  void find_cause(const Step& step, Role role, const Medians& medians, StepRow& row) const;

  const Scope& scope_;
  std::set<std::string, std::less<>> names_;
  SortedSpool<Share> shares_;
  std::uint64_t share_count_ = 0;
  std::optional<Medians> medians_;
};

}  // namespace mixtrace::analysis
