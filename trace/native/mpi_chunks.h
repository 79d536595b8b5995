// The records of the MPI probe on disk: chunks of their own, so that they are read without
// decoding any call. Definitions go to tables.dat, where --max-size does not drop them.
#pragma once

#include <cstdint>
#include <string>

#include "trace/mpi/record.h"
#include "trace/native/fields.h"
#include "trace/native/storage.h"
#include "trace/reader.h"

namespace mixtrace::trace::native {

// For one stream.
class MpiChunkWriter {
 public:
  MpiChunkWriter(Storage& storage, StreamId stream) : storage_(storage), stream_(stream) {}

  void append(Nanos time, const protocol::MpiRecord& record);
  void flush();

 private:
  struct Buffer {
    FieldWriter fields, times;
    std::uint64_t sequence = 0, count = 0;
    Nanos first = 0, last = 0;
    std::uint64_t communicator = 0, request = 0;  // Handles are stored as their changes.
  };
  std::string take(Buffer& buffer, bool definitions);

  Storage& storage_;
  const StreamId stream_;
  Buffer definitions_, activity_;
  Nanos last_ = 0;
};

// `dropped_until` is the time up to which --max-size has deleted segments, or 0.
void read_mpi_chunks(const std::string& directory, std::size_t stream_count, Nanos dropped_until,
                     MpiSink& sink);

}  // namespace mixtrace::trace::native
