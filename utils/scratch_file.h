// Files for working data that is too large for memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

#include "utils/unique_fd.h"

namespace mixtrace {

// $TMPDIR or /var/tmp, since /tmp is often memory itself.
std::string scratch_directory();

// A new file there, without a name. If that fails, errno tells why.
UniqueFd open_scratch_file();

// One that is written from its start to its end, and read anywhere. Both throw Error.
class ScratchFile {
 public:
  // Does nothing if it is open. Returns false if no file can be made.
  bool open();
  std::uint64_t size() const { return size_; }
  void append(std::span<const std::byte> bytes);
  void read(std::uint64_t offset, std::span<std::byte> bytes) const;

 private:
  UniqueFd file_;
  std::uint64_t size_ = 0;
};

}  // namespace mixtrace
