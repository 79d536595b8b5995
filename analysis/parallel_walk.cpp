#include "analysis/parallel_walk.h"

#include <cstdint>

namespace mixtrace::analysis {
namespace {

// Enough that the last one to finish keeps the other workers waiting only briefly.
constexpr std::uint64_t kSegmentsPerWorker = 32;

std::vector<StreamId> own_streams(const Scope& scope, const Team& team) {
  std::vector<std::vector<StreamId>> ranks;
  for (const StreamId stream : scope.streams()) {
    if (ranks.empty() || scope.stream(ranks.back().back()).rank != scope.stream(stream).rank) {
      ranks.emplace_back();
    }
    ranks.back().push_back(stream);
  }
  std::vector<StreamId> streams;
  for (std::size_t index = 0; index < ranks.size(); index++) {
    if (!team.owns(index, ranks.size())) continue;
    streams.insert(streams.end(), ranks[index].begin(), ranks[index].end());
  }
  return streams;
}

}  // namespace

std::vector<Segment> plan_segments(const Scope& scope, unsigned workers, const Team& team) {
  const std::uint64_t target =
      workers > 1 && !scope.needs_whole_streams()
          ? scope.event_count() / (std::uint64_t{team.size()} * workers * kSegmentsPerWorker)
          : UINT64_MAX;
  std::vector<Segment> segments;
  for (const StreamId stream : own_streams(scope, team)) {
    const std::vector<trace::ChunkInfo>& chunks = scope.reader().chunks(stream);
    if (chunks.empty() && scope.has_samples() && !scope.reader().sample_chunks(stream).empty()) {
      segments.push_back({stream, 0, 0, true});
    }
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
