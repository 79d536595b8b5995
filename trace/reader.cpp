#include "trace/reader.h"

#include <algorithm>
#include <numeric>

#include "protocol/tracks.h"

namespace mixtrace::trace {

Nanos Reader::time_zero() const {
  if (const std::optional<Nanos> origin = metadata().oddities.elapsed_origin) return *origin;
  const std::vector<Stream>& streams = metadata().streams;
  Nanos first_record = UINT64_MAX, first_start = UINT64_MAX;
  for (std::uint32_t index = 0; index < streams.size(); index++) {
    first_start = std::min(first_start, streams[index].start);
    for (const std::span<const ChunkInfo> list :
         {std::span(chunks(StreamId{index})), sample_chunks(StreamId{index})}) {
      if (!list.empty()) first_record = std::min(first_record, list.front().first);
    }
  }
  // Regions, allocations and I/O may come long before the first kept call.
  bool has_tracks = false;
  for (int track = 0; track < protocol::kTrackLimit; track++) {
    has_tracks |= has_track(static_cast<protocol::Track>(track));
  }
  if (has_tracks || first_record == UINT64_MAX) first_record = std::min(first_record, first_start);
  return streams.empty() ? 0 : first_record;
}

void sort_sessions(Metadata& metadata) {
  std::vector<std::uint32_t> order(metadata.sessions.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [&](std::uint32_t a, std::uint32_t b) {
    return metadata.sessions[a].start < metadata.sessions[b].start;
  });
  std::vector<Session> sorted;
  std::vector<SessionId> new_ids(order.size());
  for (const std::uint32_t old_id : order) {
    new_ids[old_id] = static_cast<SessionId>(sorted.size());
    sorted.push_back(std::move(metadata.sessions[old_id]));
  }
  metadata.sessions = std::move(sorted);
  for (Stream& stream : metadata.streams) stream.session = new_ids[index_of(stream.session)];
}

}  // namespace mixtrace::trace
