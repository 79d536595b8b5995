// Files of a directory that anyone may have made: a pipe or a device there must not hang a reader.
#pragma once

#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "utils/unique_fd.h"

namespace mixtrace::trace {

// From bytes of any alignment, of which there are enough.
template <typename Value>
Value load(const char* bytes) {
  Value value;
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

template <typename Value>
Value load(std::string_view bytes) {
  return load<Value>(bytes.data());
}

class InputFile {
 public:
  // Opens regular files only. On failure errno tells why, and the file reads as empty.
  explicit InputFile(const std::string& path);

  explicit operator bool() const { return static_cast<bool>(fd_); }
  std::uint64_t size() const { return size_; }  // When it was opened.

  // Reads into `buffer`, which only ever grows. Returns less at the end of the file or on an error.
  std::string_view read(std::uint64_t offset, std::size_t size, std::string& buffer) const;

 private:
  UniqueFd fd_;
  std::uint64_t size_ = 0;
};

// At most `limit` bytes of a regular file; nothing if it cannot be read.
std::string read_prefix(const std::string& path, std::size_t limit);

// Sorted, and without "." and "..". On failure errno tells why.
std::optional<std::vector<std::string>> list_directory(const std::string& path);

}  // namespace mixtrace::trace
