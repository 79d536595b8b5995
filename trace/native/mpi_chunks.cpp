#include "trace/native/mpi_chunks.h"

#include <algorithm>
#include <map>
#include <queue>
#include <utility>
#include <vector>

#include "trace/input_file.h"
#include "trace/native/columns.h"
#include "trace/native/format.h"
#include "trace/native/records.h"

namespace mixtrace::trace::native {
namespace {

using protocol::MpiRecord;

constexpr std::size_t kMaxChunkRecords = 8192;
constexpr std::size_t kMaxMpiColumnSize = kMaxChunkRecords * 16 * kMaxVarintSize;

// 0 for no handle, which is not a change.
std::uint64_t encode_handle(std::uint64_t handle, std::uint64_t& previous) {
  return handle == 0 ? 0 : (handle ^ std::exchange(previous, handle)) + 1;
}
std::uint64_t decode_handle(std::uint64_t code, std::uint64_t& previous) {
  return code == 0 ? 0 : previous ^= code - 1;
}

struct MpiChunkPlace {
  std::size_t file = 0;
  std::uint64_t offset = 0, size = 0;
  std::uint64_t sequence = 0, count = 0;
  Nanos first = 0, last = 0;
};

struct TimedRecord {
  Nanos time = 0;
  MpiRecord record;
};

bool decode(const std::string& path, const MpiChunkPlace& place,
            std::vector<TimedRecord>& records) {
  thread_local std::string stored, field_buffer, time_buffer;
  const std::string_view bytes = InputFile(path).read(place.offset, place.size, stored);
  const auto header = parse_header(bytes);
  const auto body = header ? checked_body(*header, bytes) : std::nullopt;
  if (!body) return false;
  const auto field_column =
      read_column(*body, ColumnTag::kMpiFields, kMaxMpiColumnSize, field_buffer);
  const auto time_column = read_column(*body, ColumnTag::kMpiTimes, kMaxMpiColumnSize, time_buffer);
  if (!field_column || !time_column) return false;

  FieldReader fields(*field_column), times(*time_column);
  std::uint64_t communicator = 0, request = 0;
  Nanos time = place.first;
  for (std::uint64_t index = 0; index < place.count; index++) {
    MpiRecord record;
    fields(record.kind, record.call, record.form, record.flags);
    record.peer = static_cast<std::int32_t>(unfold_sign(fields.number()));
    record.tag = static_cast<std::int32_t>(unfold_sign(fields.number()));
    record.bytes = fields.number();
    record.communicator = decode_handle(fields.number(), communicator);
    record.request = decode_handle(fields.number(), request);
    const Nanos delta = times.number();
    if (delta > place.last - time) return false;
    time += delta;
    if (record.is_valid()) records.push_back({time, record});
  }
  return fields.ok() && times.ok();
}

// The definitions of one stream, or the rest of its records.
struct Cursor {
  StreamId stream{};
  std::vector<MpiChunkPlace> places;
  std::size_t next_place = 0;
  std::vector<TimedRecord> records;
  std::size_t next_record = 0;

  // Returns false at the end.
  bool fill(const std::vector<std::string>& files, MpiSink& sink) {
    while (next_record == records.size()) {
      if (next_place == places.size()) {
        records = std::vector<TimedRecord>();
        return false;
      }
      const std::uint64_t expected = next_place == 0 ? 0 : places[next_place - 1].sequence + 1;
      const MpiChunkPlace& place = places[next_place++];
      if (place.sequence != expected) sink.lost(place.first);
      records.clear();
      next_record = 0;
      if (!decode(files[place.file], place, records)) {
        records.clear();
        sink.lost(place.last);
      }
    }
    return true;
  }
};

// Definitions sort first, so that they come before any use at the same instant.
using Cursors = std::map<std::pair<bool, StreamId>, Cursor>;

void index_mpi_file(const std::vector<std::string>& files, std::size_t number,
                    std::size_t stream_count, Cursors& cursors) {
  const InputFile file(files[number]);
  RecordScanner scanner(file);
  while (const auto header = scanner.next()) {
    const bool activity = header->type == RecordType::kMpiChunk;
    if (!activity && header->type != RecordType::kMpiDefinitions) continue;
    MpiChunkPlace place{.file = number, .offset = scanner.offset(), .size = header->record_size()};
    StreamId stream{};
    Nanos duration = 0;
    if (!FieldReader(header->head)(stream, place.sequence, place.count, place.first, duration) ||
        index_of(stream) >= stream_count || place.count > kMaxChunkRecords ||
        __builtin_add_overflow(place.first, duration, &place.last)) {
      continue;
    }
    Cursor& cursor = cursors[{activity, stream}];
    cursor.stream = stream;
    if (cursor.places.empty() || cursor.places.back().last <= place.first) {
      cursor.places.push_back(place);
    }
  }
}

}  // namespace

void MpiChunkWriter::append(Nanos time, const MpiRecord& record) {
  time = last_ = std::max(time, last_);
  Buffer& buffer = record.is_definition() ? definitions_ : activity_;
  if (buffer.count++ == 0) buffer.first = buffer.last = time;
  buffer.times(time - std::exchange(buffer.last, time));
  buffer.fields(record.kind, record.call, record.form, record.flags, fold_sign(record.peer),
                fold_sign(record.tag), record.bytes,
                encode_handle(record.communicator, buffer.communicator),
                encode_handle(record.request, buffer.request));
  if (buffer.count >= std::min(kMaxChunkRecords, storage_.chunk_events())) flush();
}

std::string MpiChunkWriter::take(Buffer& buffer, bool definitions) {
  std::string body;
  append_column(body, ColumnTag::kMpiFields, buffer.fields.bytes(), Packing::kQuick);
  append_column(body, ColumnTag::kMpiTimes, buffer.times.bytes(), Packing::kFrequencies);
  const std::string head = encode_fields(stream_, buffer.sequence++, buffer.count, buffer.first,
                                         buffer.last - buffer.first);
  buffer.fields.clear();
  buffer.times.clear();
  buffer.count = buffer.communicator = buffer.request = 0;
  return make_record(definitions ? RecordType::kMpiDefinitions : RecordType::kMpiChunk, head, body);
}

void MpiChunkWriter::flush() {
  if (definitions_.count > 0) storage_.append_table(take(definitions_, true));
  if (activity_.count == 0) return;
  EventRecords records{.stream = stream_, .event_count = activity_.count, .last = activity_.last};
  const std::string bytes = take(activity_, false);
  records.bytes = bytes;
  records.tells_open_calls = false;
  storage_.append_events(std::move(records));
}

void read_mpi_chunks(const std::string& directory, std::size_t stream_count, Nanos dropped_until,
                     MpiSink& sink) {
  std::vector<std::string> files{directory + "/" + kTablesFile};
  Cursors cursors;
  index_mpi_file(files, 0, stream_count, cursors);
  if (cursors.empty()) return;  // MPI never started.

  std::vector<std::uint32_t> segments;
  for (const std::string& name : list_directory(directory).value_or(std::vector<std::string>())) {
    if (const auto number = segment_number(name)) segments.push_back(*number);
  }
  std::sort(segments.begin(), segments.end());
  for (const std::uint32_t segment : segments) {
    files.push_back(directory + "/" + segment_name(segment));
    index_mpi_file(files, files.size() - 1, stream_count, cursors);
  }
  if (dropped_until != 0) sink.lost(dropped_until);

  std::vector<Cursor*> order;
  using Turn = std::pair<Nanos, std::size_t>;
  std::priority_queue<Turn, std::vector<Turn>, std::greater<>> turns;
  for (auto& [key, cursor] : cursors) {
    turns.emplace(cursor.places.front().first, order.size());
    order.push_back(&cursor);
  }
  while (!turns.empty()) {
    const std::size_t index = turns.top().second;
    turns.pop();
    for (Cursor& cursor = *order[index]; cursor.fill(files, sink); cursor.next_record++) {
      const TimedRecord& next = cursor.records[cursor.next_record];
      if (!turns.empty() && turns.top() < Turn{next.time, index}) {
        turns.emplace(next.time, index);
        break;
      }
      sink.add(cursor.stream, next.time, next.record);
    }
  }
}

}  // namespace mixtrace::trace::native
