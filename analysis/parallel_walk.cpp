#include "analysis/parallel_walk.h"

#include <cstdint>

namespace mixtrace::analysis {
namespace {

// Enough that the last one to finish keeps the other workers waiting only briefly.
constexpr std::uint64_t kSegmentsPerWorker = 32;

}  // namespace

std::vector<Segment> plan_segments(const Scope& scope, unsigned workers) {
  const std::uint64_t target =
      workers > 1 && !scope.needs_whole_streams() ? scope.event_count() / (workers * kSegmentsPerWorker) : UINT64_MAX;
  std::vector<Segment> segments;
  for (const StreamId stream : scope.streams()) {
    const std::vector<trace::ChunkInfo>& chunks = scope.reader().chunks(stream);
    std::size_t begin = 0;
    std::uint64_t events = 0;
    for (std::size_t index = 0; index < chunks.size(); index++) {
      events += chunks[index].event_count;
      const bool is_last = index + 1 == chunks.size();
      if (events < target && !is_last) continue;
      segments.push_back({stream, begin, index + 1, is_last});
      begin = index + 1;
      events = 0;
    }
  }
  return segments;
}

}  // namespace mixtrace::analysis
