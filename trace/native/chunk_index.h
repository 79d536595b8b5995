// Where each stream's chunks lie, found from the heads of the records alone.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "trace/native/chunk_format.h"
#include "trace/native/sample_format.h"
#include "trace/reader.h"

namespace mixtrace::trace::native {

struct ChunkPlace {
  std::uint64_t offset = 0;
  std::uint32_t segment = 0;
  std::uint32_t size = 0;
  std::uint32_t body_checksum = 0;  // Tells it from what a later recording put in the same place.
  bool continues = true;
};

// The chunks of samples of one stream.
class SampleIndex {
 public:
  // In file order. Returns false for a record that contradicts the earlier ones.
  bool add_chunk(const SampleChunkHead& head, const ChunkPlace& place);
  // Forgets the chunks that reach beyond `end`.
  void cut_at(Nanos end);

  const std::vector<ChunkInfo>& chunks() const { return chunks_; }
  const ChunkPlace& place(std::size_t index) const { return places_[index]; }
  std::uint64_t stored_size() const;

  // Whether any are missing. `written` is the number that the stream had, or 0 if that is unknown.
  // If `oldest_were_dropped`, only those after the first one found count.
  bool lacks_chunks(std::uint64_t written, bool oldest_were_dropped) const;

 private:
  std::vector<ChunkInfo> chunks_;
  std::vector<ChunkPlace> places_;
  std::uint64_t first_sequence_ = 0;
  std::uint64_t next_sequence_ = 0;
};

class StreamIndex {
 public:
  // In file order. These return false for a record that contradicts the earlier ones.
  bool add_chunk(const ChunkHead& head, ChunkPlace place);
  bool add_snapshot(const ChunkHead& head, const ChunkPlace& place);

  // Makes the last snapshot a chunk, unless it has been superseded or says nothing new.
  void complete();

  const std::vector<ChunkInfo>& chunks() const { return chunks_; }
  const ChunkPlace& place(std::size_t index) const { return places_[index]; }
  std::uint64_t stored_size() const { return stored_size_; }

  // Whether chunks are missing before, between or after those found. `written` is the number that
  // the stream had, if that is known.
  bool lacks_start(std::optional<std::uint64_t> written) const;
  bool has_holes() const { return has_holes_; }
  bool lacks_end(std::optional<std::uint64_t> written) const;

 private:
  struct Snapshot {
    ChunkHead head;
    ChunkPlace place;
  };

  bool follows(const ChunkHead& head) const;

  std::vector<ChunkInfo> chunks_;
  std::vector<ChunkPlace> places_;
  std::optional<Snapshot> snapshot_;
  std::uint64_t next_sequence_ = 0;
  std::uint32_t depth_ = 0;
  std::uint64_t stored_size_ = 0;
  bool has_holes_ = false;
};

struct ChunkIndex {
  std::map<StreamId, StreamIndex> streams;
  std::map<StreamId, SampleIndex> samples;
  std::map<StreamId, std::vector<CpuChange>> cpus;
  std::vector<std::uint32_t> segments;  // Ascending, as are the next two.
  std::vector<std::uint32_t> damaged_segments;
  std::vector<std::uint32_t> torn_segments;

  // One more than the highest stream that has a chunk.
  std::size_t stream_count() const;
};

ChunkIndex index_chunks(const std::string& directory);

}  // namespace mixtrace::trace::native
