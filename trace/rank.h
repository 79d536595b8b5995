// The ranks of an MPI job. Each has a recorder, a trace and perhaps a clock of its own.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "trace/model.h"

namespace mixtrace::trace {

class Reader;

// Takes the times of one rank to the job's common clock.
struct ClockCorrection {
  struct Point {
    Nanos local = 0;
    std::int64_t offset = 0;  // To be added at that time.
  };

  // By ascending local time. The offset is linear between them and constant beyond, and must not
  // fall faster than time passes. None means no correction.
  std::vector<Point> points;
  // How far the truth may lie from a corrected time. None means unsynchronised.
  std::optional<Nanos> error_bound = 0;

  Nanos apply(Nanos local) const;
};

struct Rank {
  std::int32_t number = 0;
  std::string directory;  // An ordinary trace: open_trace() reads it alone, on its own clock.
  RecordingStart start;   // `system` says on which host and clock.
  std::optional<RecordingEnd> end;
  ClockCorrection clock;
  bool selected = true;  // By --rank. Else it has no part in the job's tables.
  // Its own, on its own clock and without its tables of functions, modules and sessions. Null if
  // it cannot be read, or if it is not selected and all ranks share a clock.
  const Reader* reader = nullptr;

  // The rest is for a selected rank. Its own streams are the job's from `first_stream` on.
  StreamId first_stream{};
  std::size_t stream_count = 0;
  std::vector<std::string> crash_reports;
};

// Whether two ranks took their times from one clock.
bool share_clock(const Rank& a, const Rank& b);

class RankSet {
 public:
  void add(std::int32_t first, std::int32_t last);
  void add(std::int32_t rank) { add(rank, rank); }
  void add_all(const RankSet& other) {
    for (const auto& [first, last] : other.ranges_) add(first, last);
  }

  bool empty() const { return ranges_.empty(); }
  bool contains(std::int32_t rank) const;
  std::uint64_t size() const;
  RankSet without(const RankSet& other) const;

  std::string text() const;      // "0,4-7"
  std::string in_words() const;  // "rank 3" or "ranks 0,4-7"

 private:
  std::vector<std::pair<std::int32_t, std::int32_t>> ranges_;  // Ascending, and not adjacent.
};

}  // namespace mixtrace::trace
