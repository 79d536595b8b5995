#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "trace/input_file.h"
#include "trace/memory_budget.h"
#include "trace/reader.h"

namespace mixtrace::trace::native {

struct Tables {
  Metadata metadata;  // Every id in it is valid: placeholders stand for what is lost.
  // For each stream that was closed, the chunks that it had.
  std::vector<std::optional<std::uint64_t>> chunk_counts;
  std::vector<std::uint64_t> sample_chunk_counts;  // Likewise; 0 for the other streams.
  std::vector<std::string> recorded_gaps;
  bool damaged = false;
  bool torn = false;
};

// The result has at least `stream_count` streams. Throws DirectoryError.
Tables read_tables(const InputFile& file, std::size_t stream_count, MemoryBudget& budget);

}  // namespace mixtrace::trace::native
