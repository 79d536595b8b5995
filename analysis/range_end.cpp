#include "analysis/range_end.h"

namespace mixtrace::analysis {

std::vector<trace::Nanos> time_after_range(const Scope& scope, trace::StreamId stream,
                                           std::size_t count, trace::Nanos enough) {
  const trace::Nanos end = scope.range_end();
  const std::vector<trace::ChunkInfo>& chunks = scope.reader().chunks(stream);
  std::vector<trace::Nanos> times;
  std::size_t later_calls = 0;  // Those that are open, and began after the range.
  trace::Chunk chunk;
  for (std::size_t index = 0; index < chunks.size() && enough > 0 && times.size() < count;
       index++) {
    if (chunks[index].last <= end) continue;
    const bool is_beyond = chunks[index].first > end;
    if ((is_beyond && chunks[index].first - end >= enough) ||
        !scope.read_chunk(stream, index, chunk) || (is_beyond && !chunk.continues)) {
      break;
    }
    for (const trace::Event& event : chunk.events) {
      if (event.time <= end) continue;
      if (trace::is_entry(event.kind)) {
        later_calls++;
      } else if (trace::is_exit(event.kind) && later_calls > 0) {
        later_calls--;
      } else if (trace::is_exit(event.kind)) {
        times.push_back(event.time - end);
      }
    }
  }
  times.resize(count, enough);
  return times;
}

}  // namespace mixtrace::analysis
