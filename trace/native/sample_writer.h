#pragma once

#include <cstdint>
#include <mutex>
#include <vector>

#include "trace/native/fields.h"
#include "trace/native/format.h"
#include "trace/native/storage.h"
#include "trace/samples.h"

namespace mixtrace::trace::native {

// The tables of a whole trace. Thread-safe.
//
// --max-size never drops them, and a recursive program can show new stacks for as long as it runs.
// So they stop growing at a share of the limit, and the recording goes on: a new stack then gets
// the id of its parent, and a new file or line gets 0.
class SampleTableWriter {
 public:
  SampleTableWriter(Storage& storage, const StorageLimits& limits);

  StackId add(const StackNode& node);
  SourceFileId add(const SourceFile& file);
  LineId add(const SampledLine& line);

  // Writes all that has been added.
  void flush();

 private:
  struct Table {
    RecordType type{};
    std::uint32_t next_id = 1;
    std::uint32_t first_buffered = 1;
    FieldWriter rows;
  };

  // These need the lock.
  bool has_room(const Table& table);
  template <typename... Fields>
  std::uint32_t add_row(Table& table, const Fields&... fields);
  void write(Table& table);

  Storage& storage_;
  const std::uint64_t max_size_;

  std::mutex mutex_;  // Taken before the storage's.
  Table stacks_{RecordType::kStacks};
  Table files_{RecordType::kSourceFiles};
  Table lines_{RecordType::kSampledLines};
  std::uint64_t size_ = 0;  // On disk and in the buffers.
  bool is_full_ = false;
};

// The samples of one stream.
class SampleChunkWriter {
 public:
  SampleChunkWriter(Storage& storage, SampleTableWriter& tables, StreamId stream)
      : storage_(storage), tables_(tables), stream_(stream) {}

  // A time that runs backwards is raised.
  void append(const Sample& sample);
  void flush();

  Nanos time() const { return time_; }
  std::uint64_t chunk_count() const { return chunk_count_; }

 private:
  Storage& storage_;
  SampleTableWriter& tables_;
  const StreamId stream_;
  std::vector<Sample> buffered_;
  Nanos time_ = 0;
  std::uint64_t chunk_count_ = 0;
};

}  // namespace mixtrace::trace::native
