// Checked views of a file's bytes. No offset or size in a file is trusted, nor its alignment.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>

namespace mixtrace::symbols {

using Bytes = std::span<const std::uint8_t>;

// As much of the range as exists.
inline Bytes slice(Bytes bytes, std::uint64_t offset, std::uint64_t size = UINT64_MAX) {
  if (offset >= bytes.size()) return {};
  return bytes.subspan(offset, std::min(size, bytes.size() - offset));
}

// Empty if the string has no end, or none within the limit.
inline std::string_view string_at(Bytes table, std::uint64_t offset) {
  constexpr std::size_t kMaxStringSize = 1 << 20;
  const Bytes rest = slice(table, offset, kMaxStringSize);
  if (rest.empty()) return {};
  const char* start = reinterpret_cast<const char*>(rest.data());
  const std::size_t length = ::strnlen(start, rest.size());
  return length < rest.size() ? std::string_view(start, length) : std::string_view();
}

// An array of records. Those past the end read as zero, which in ELF means "none" or "end".
template <class Record>
class Table {
 public:
  Table() = default;
  explicit Table(Bytes bytes) : bytes_(bytes) {}

  std::size_t size() const { return bytes_.size() / sizeof(Record); }
  bool empty() const { return size() == 0; }

  Record operator[](std::size_t index) const {
    Record record{};
    if (index < size()) std::memcpy(&record, &bytes_[index * sizeof record], sizeof record);
    return record;
  }

 private:
  Bytes bytes_;
};

template <class Record>
Record record_at(Bytes bytes, std::uint64_t offset = 0) {
  return Table<Record>(slice(bytes, offset))[0];
}

}  // namespace mixtrace::symbols
