#include "trace/native/chunk_index.h"

#include <algorithm>

#include "trace/input_file.h"
#include "trace/native/chunk_decoder.h"
#include "trace/native/cpu_changes.h"
#include "trace/native/records.h"
#include "trace/native/sample_decoder.h"

namespace mixtrace::trace::native {
namespace {

bool read_cpu_changes(std::string_view record, ChunkIndex& index) {
  const auto header = parse_header(record);
  const auto body = header ? checked_body(*header, record) : std::nullopt;
  StreamId stream{};
  return body && FieldReader(header->head)(stream) && decode_cpu_changes(*body, index.cpus[stream]);
}

void index_segment(const std::string& directory, std::uint32_t segment, ChunkIndex& index) {
  const InputFile file(directory + "/" + segment_name(segment));
  RecordScanner scanner(file);
  bool sound = static_cast<bool>(file);
  while (const auto header = scanner.next()) {
    const bool is_chunk = header->type == RecordType::kChunk;
    const ChunkPlace place{scanner.offset(), segment, header->record_size(), header->body_checksum};
    if (header->type == RecordType::kCpuChanges) {
      sound &= read_cpu_changes(scanner.whole_record(), index);
    } else if (header->type == RecordType::kSampleChunk) {
      const auto head = decode_sample_head(header->head);
      sound &= head && index.samples[head->stream].add_chunk(*head, place);
    }
    if (!is_chunk && header->type != RecordType::kSnapshot) continue;
    const auto head = decode_chunk_head(header->head);
    if (!head) {
      sound = false;
      continue;
    }
    StreamIndex& stream = index.streams[head->stream];
    sound &= is_chunk ? stream.add_chunk(*head, place) : stream.add_snapshot(*head, place);
  }
  if (!sound || scanner.damaged_bytes() > 0) index.damaged_segments.push_back(segment);
  if (scanner.torn()) index.torn_segments.push_back(segment);
}

}  // namespace

bool SampleIndex::add_chunk(const SampleChunkHead& head, const ChunkPlace& place) {
  if (chunks_.empty()) {
    first_sequence_ = head.sequence;
  } else if (head.sequence < next_sequence_ || head.first < chunks_.back().last) {
    return false;
  }
  chunks_.push_back({head.first, head.last(), head.count});
  places_.push_back(place);
  next_sequence_ = head.sequence + 1;
  return true;
}

void SampleIndex::cut_at(Nanos end) {
  while (!chunks_.empty() && chunks_.back().last > end) chunks_.pop_back();
  places_.resize(chunks_.size());
}

std::uint64_t SampleIndex::stored_size() const {
  std::uint64_t size = 0;
  for (const ChunkPlace& place : places_) size += place.size;
  return size;
}

bool SampleIndex::lacks_chunks(std::uint64_t written, bool oldest_were_dropped) const {
  if (oldest_were_dropped && chunks_.empty()) return false;
  const std::uint64_t first = oldest_were_dropped ? first_sequence_ : 0;
  return chunks_.size() < std::max(written, next_sequence_) - first;
}

bool StreamIndex::follows(const ChunkHead& head) const {
  return head.sequence >= next_sequence_ && (chunks_.empty() || head.first >= chunks_.back().last);
}

bool StreamIndex::add_chunk(const ChunkHead& head, ChunkPlace place) {
  if (!follows(head)) return false;
  place.continues = head.sequence == next_sequence_ && head.depth_at_start == depth_;
  if (!place.continues && !chunks_.empty()) has_holes_ = true;
  chunks_.push_back({head.first, head.last(), head.event_count});
  places_.push_back(place);
  next_sequence_ = head.sequence + 1;
  depth_ = head.depth_at_end;
  stored_size_ += place.size;
  snapshot_.reset();
  return true;
}

bool StreamIndex::add_snapshot(const ChunkHead& head, const ChunkPlace& place) {
  if (!follows(head)) return false;
  snapshot_ = {head, place};
  return true;
}

void StreamIndex::complete() {
  if (!snapshot_) return;
  const auto [head, place] = *snapshot_;
  const bool tells_lost_calls = head.sequence != next_sequence_ && head.depth_at_start > 0;
  if (head.event_count == 0 && !tells_lost_calls) return;
  add_chunk(head, place);
  next_sequence_ = head.sequence;  // A snapshot does not count as written.
}

bool StreamIndex::lacks_start(std::optional<std::uint64_t> written) const {
  return places_.empty() ? written.value_or(0) > 0 : !places_.front().continues;
}

bool StreamIndex::lacks_end(std::optional<std::uint64_t> written) const {
  return !places_.empty() && next_sequence_ < written.value_or(0);
}

std::size_t ChunkIndex::stream_count() const {
  const auto count = [](const auto& by_stream) -> std::size_t {
    return by_stream.empty() ? 0 : index_of(by_stream.rbegin()->first) + 1;
  };
  return std::max(count(streams), count(samples));
}

ChunkIndex index_chunks(const std::string& directory) {
  ChunkIndex index;
  for (const std::string& name : list_directory(directory).value_or(std::vector<std::string>())) {
    if (const auto number = segment_number(name)) index.segments.push_back(*number);
  }
  std::sort(index.segments.begin(), index.segments.end());
  for (const std::uint32_t segment : index.segments) index_segment(directory, segment, index);
  for (auto& [id, stream] : index.streams) stream.complete();
  return index;
}

}  // namespace mixtrace::trace::native
