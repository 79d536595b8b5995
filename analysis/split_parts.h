// Joins the halves of a function that the compiler has split; see symbols/generated_symbols.h.
// Both have hooks, since some callers go straight to the part. Where the head has called it, the
// part's entry and exit are no events of the program.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "trace/reader.h"

namespace mixtrace::analysis {

class SplitParts {
 public:
  SplitParts() = default;  // Joins nothing.
  explicit SplitParts(const trace::Metadata& metadata);

  // Takes them out of the chunk's events and open calls. Thread-safe.
  void join(trace::Chunk& chunk) const;

 private:
  bool is_part(std::uint32_t function) const {
    return function < is_part_.size() && is_part_[function] != 0;
  }

  std::span<const trace::Function> functions_;
  std::vector<std::uint8_t> is_part_;  // By function, up to the last part.
};

}  // namespace mixtrace::analysis
