#pragma once

#include <cstdint>
#include <string>
#include <utility>

#include "trace/directory_error.h"

namespace mixtrace::trace {

// Bounds the tables that a reader builds by the bytes that they come from, so that a few forged
// ones cannot claim gigabytes.
class MemoryBudget {
 public:
  explicit MemoryBudget(std::string directory) : directory_(std::move(directory)) {}

  void allow_for(std::uint64_t stored_bytes) { left_ += stored_bytes * kExpansion; }

  // Throws DirectoryError.
  void spend(std::uint64_t bytes) {
    if (bytes > left_) {
      throw DirectoryError("cannot read " + directory_,
                           "its tables claim far more than its files can hold",
                           "it is damaged beyond repair, so record again");
    }
    left_ -= bytes;
  }

 private:
  static constexpr std::uint64_t kExpansion = 256;

  std::string directory_;
  std::uint64_t left_ = std::uint64_t{128} << 20;
};

}  // namespace mixtrace::trace
