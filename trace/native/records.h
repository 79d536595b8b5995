// The frame around everything in the binary files.
//
// A record has a short head, which is all that opening a trace reads of a chunk, and a body. Each
// has its own checksum: a sound head says where the next record starts even if the body is
// damaged, and after a damaged head the reader searches for the next sync marker.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "trace/input_file.h"
#include "trace/native/format.h"

namespace mixtrace::trace::native {

constexpr std::size_t kFrameSize = 20;
constexpr std::size_t kMaxHeadSize = 236;
constexpr std::size_t kMaxBodySize = std::size_t{64} << 20;

std::uint32_t checksum(std::string_view bytes);

std::string make_record(RecordType type, std::string_view head, std::string_view body);

struct RecordHeader {
  RecordType type{};
  std::string_view head;
  std::uint32_t body_size = 0;
  std::uint32_t body_checksum = 0;

  std::uint32_t body_offset() const { return kFrameSize + head.size(); }
  std::uint32_t record_size() const { return body_offset() + body_size; }
};

// Nothing unless `bytes` starts with a sound frame and head.
std::optional<RecordHeader> parse_header(std::string_view bytes);

// Nothing unless `record`, from which `header` came, holds a sound body.
std::optional<std::string_view> checked_body(const RecordHeader& header, std::string_view record);

// Visits the records of a file without reading their bodies.
class RecordScanner {
 public:
  explicit RecordScanner(const InputFile& file) : file_(file) {}

  // The result is valid until the next call of any method that is not const.
  std::optional<RecordHeader> next();

  // Of the record that next() returned.
  std::uint64_t offset() const { return offset_; }
  std::string_view whole_record() { return view(offset_, next_ - offset_); }

  std::uint64_t damaged_bytes() const { return damaged_bytes_; }
  // Whether the file ends inside a record, as it may when the writer was killed.
  bool torn() const { return torn_; }

 private:
  std::string_view view(std::uint64_t offset, std::size_t size);
  std::uint64_t find_sync(std::uint64_t offset);

  const InputFile& file_;
  std::string buffer_;
  std::string_view window_;
  std::uint64_t window_offset_ = 0;
  std::uint64_t offset_ = 0;
  std::uint64_t next_ = 0;
  std::uint64_t damaged_bytes_ = 0;
  bool torn_ = false;
};

}  // namespace mixtrace::trace::native
