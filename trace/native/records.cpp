#include "trace/native/records.h"

#include <xxhash.h>

#include <algorithm>
#include <bit>
#include <cassert>
#include <cstddef>
#include <cstring>

namespace mixtrace::trace::native {
namespace {

constexpr std::string_view kSync = "\xf5MX\x9d";

struct Frame {
  char sync[4];
  std::uint32_t head_checksum;  // Of the rest of the frame, and the head.
  RecordType type;
  std::uint16_t head_size;
  std::uint32_t body_size;
  std::uint32_t body_checksum;
};
static_assert(sizeof(Frame) == kFrameSize);
static_assert(std::endian::native == std::endian::little);

std::uint32_t head_checksum(std::string_view record, std::size_t head_size) {
  return checksum(record.substr(0, kFrameSize + head_size).substr(offsetof(Frame, type)));
}

// Whether `bytes`, the last of a file, are the start of a frame and head.
bool is_torn_header(std::string_view bytes) {
  if (!kSync.starts_with(bytes.substr(0, kSync.size()))) return false;
  if (bytes.size() < kFrameSize) return true;
  Frame frame{};
  std::memcpy(&frame, bytes.data(), kFrameSize);
  return frame.head_size <= kMaxHeadSize && bytes.size() < kFrameSize + frame.head_size;
}

}  // namespace

std::uint32_t checksum(std::string_view bytes) {
  return static_cast<std::uint32_t>(XXH3_64bits(bytes.data(), bytes.size()));
}

std::string make_record(RecordType type, std::string_view head, std::string_view body) {
  assert(head.size() <= kMaxHeadSize && body.size() <= kMaxBodySize);
  Frame frame{.type = type,
              .head_size = static_cast<std::uint16_t>(head.size()),
              .body_size = static_cast<std::uint32_t>(body.size()),
              .body_checksum = checksum(body)};
  kSync.copy(frame.sync, sizeof frame.sync);
  std::string record;
  record.reserve(kFrameSize + head.size() + body.size());
  record.append(reinterpret_cast<const char*>(&frame), kFrameSize).append(head).append(body);
  frame.head_checksum = head_checksum(record, head.size());
  std::memcpy(record.data(), &frame, kFrameSize);
  return record;
}

std::optional<RecordHeader> parse_header(std::string_view bytes) {
  if (bytes.size() < kFrameSize || !bytes.starts_with(kSync)) return std::nullopt;
  Frame frame{};
  std::memcpy(&frame, bytes.data(), kFrameSize);
  if (frame.head_size > std::min(kMaxHeadSize, bytes.size() - kFrameSize) ||
      frame.body_size > kMaxBodySize ||
      frame.head_checksum != head_checksum(bytes, frame.head_size)) {
    return std::nullopt;
  }
  return RecordHeader{frame.type, bytes.substr(kFrameSize, frame.head_size), frame.body_size,
                      frame.body_checksum};
}

std::optional<std::string_view> checked_body(const RecordHeader& header, std::string_view record) {
  if (record.size() < header.record_size()) return std::nullopt;
  const std::string_view body = record.substr(header.body_offset(), header.body_size);
  if (checksum(body) != header.body_checksum) return std::nullopt;
  return body;
}

std::optional<RecordHeader> RecordScanner::next() {
  while (next_ < file_.size()) {
    const std::uint64_t start = next_;
    const std::string_view bytes = view(start, kFrameSize + kMaxHeadSize);
    const auto header = parse_header(bytes);
    if (header && header->record_size() <= file_.size() - start) {
      offset_ = start;
      next_ = start + header->record_size();
      return header;
    }
    const bool looks_torn = header || (!bytes.empty() && is_torn_header(bytes));
    next_ = find_sync(start + 1);
    if (looks_torn && next_ == file_.size()) {
      torn_ = true;
    } else {
      damaged_bytes_ += next_ - start;
    }
  }
  return std::nullopt;
}

std::string_view RecordScanner::view(std::uint64_t offset, std::size_t size) {
  size = std::min<std::uint64_t>(size, file_.size() - offset);
  if (offset < window_offset_ || offset + size > window_offset_ + window_.size()) {
    // Reading ahead pays among small records, but would only copy the bodies of large ones.
    constexpr std::size_t kSmallRecord = 2048;
    constexpr std::size_t kReadAhead = 16384;
    const bool small = next_ - offset_ < kSmallRecord;
    window_ = file_.read(offset, small ? std::max(size, kReadAhead) : size, buffer_);
    window_offset_ = offset;
  }
  return window_.substr(offset - window_offset_, size);
}

std::uint64_t RecordScanner::find_sync(std::uint64_t offset) {
  constexpr std::size_t kStep = 4096;
  for (; offset < file_.size(); offset += kStep) {
    const std::size_t found = view(offset, kStep + kSync.size() - 1).find(kSync);
    if (found != std::string_view::npos) return offset + found;
  }
  return file_.size();
}

}  // namespace mixtrace::trace::native
