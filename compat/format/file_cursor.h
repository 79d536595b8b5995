#pragma once

#include <algorithm>
#include <string>
#include <string_view>

#include "trace/input_file.h"

namespace mixtrace::trace::uftrace {

// Reads a file of any size from front to back.
class FileCursor {
 public:
  FileCursor(const std::string& path, std::uint64_t offset) : file_(path), offset_(offset) {}

  std::uint64_t offset() const { return offset_; }
  bool at_end() const { return offset_ >= file_.size(); }

  // The next `size` bytes, or none if there are fewer. Valid until the next call.
  std::string_view peek(std::size_t size) {
    constexpr std::size_t kBlockSize = 65536;
    if (window_.size() < size) window_ = file_.read(offset_, std::max(size, kBlockSize), buffer_);
    return window_.size() < size ? std::string_view() : window_.substr(0, size);
  }

  // Over bytes that peek() has shown.
  void skip(std::size_t size) {
    window_.remove_prefix(size);
    offset_ += size;
  }

 private:
  const InputFile file_;
  std::uint64_t offset_;
  std::string buffer_;
  std::string_view window_;  // What the buffer holds from offset_ on.
};

}  // namespace mixtrace::trace::uftrace
