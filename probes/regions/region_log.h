// The annotations of a trace: their exact sums, and those that were recorded one by one.
#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/scope.h"
#include "probes/regions/wire.h"
#include "trace/tracks.h"

namespace mixtrace::analysis {

using AnnotationKind = protocol::regions::Kind;

struct RegionSums {
  std::uint64_t count = 0;  // Of intervals that ended, or of instants.
  trace::Nanos total = 0;   // Time inside several of one name and thread counts once.
  trace::Nanos sum = 0;     // Here it counts for each.
  trace::Nanos min = std::numeric_limits<trace::Nanos>::max(), max = 0;
  std::uint64_t unfinished = 0, forgotten = 0;
  trace::Nanos unfinished_time = 0;  // The longest, taking the latest of each thread and place.

  RegionSums& operator+=(const RegionSums& other);
};

// What one thread did in one place, by one call path.
struct AnnotationSite {
  AnnotationKind kind{};
  std::string name, file;
  std::uint32_t line = 0;
  std::int32_t rank = trace::kNoRank;
  std::vector<trace::FunctionId> path;
  RegionSums sums;
  trace::PathId path_id{};  // In its process.
};

// Of one process.
struct CounterSums {
  std::string name, file;
  std::uint32_t line = 0;
  std::int32_t rank = trace::kNoRank;
  std::uint64_t updates = 0;
  double last = 0, least = 0, greatest = 0;
};

// One interval, mark or value. Its texts last as long as the visit of its process's Annotations.
struct Annotation {
  AnnotationKind kind{};
  std::string_view name, file;
  std::uint32_t line = 0;
  trace::StreamId stream{};
  trace::Nanos begin = 0, end = 0;
  bool is_unfinished = false;
  trace::PathId path{};
  std::int64_t step = 0;
  double value = 0;

  bool is_interval() const { return kind <= protocol::regions::kStep; }
};

// Those of one process. They may be far more than memory holds, so they are sorted on disk, and
// only if someone asks for them.
class Annotations {
 public:
  virtual bool has_steps() const = 0;
  // By their beginning, whether or not -r covers them. Of two that begin together, the outer first.
  virtual void for_each(const std::function<void(const Annotation&)>& visit) = 0;

 protected:
  ~Annotations() = default;
};

struct RegionLog {
  std::vector<AnnotationSite> sites;
  std::vector<CounterSums> counters;
  bool lacks_records = false;  // For --max-size or damage.
  // Under -r the sums are made from the annotations that were recorded one by one. These say that
  // some were not, so that the sums are too low.
  bool lacks_regions_in_range = false, lacks_values_in_range = false;
};

bool has_annotations(const trace::Reader& reader);

// Covers the selected threads, call paths and time, and for counters their processes. `visit` gets
// the annotations of one process at a time.
RegionLog read_annotations(const Scope& scope, const std::function<void(Annotations&)>& visit);

}  // namespace mixtrace::analysis
