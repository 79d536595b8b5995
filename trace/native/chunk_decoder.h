#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "trace/native/chunk_format.h"
#include "trace/reader.h"

namespace mixtrace::trace::native {

// Nothing if it is malformed or beyond the limits.
std::optional<ChunkHead> decode_chunk_head(std::string_view bytes);

enum class Decoded {
  kWhole,
  kWithUnknownIds,  // Those beyond their tables have been replaced by 0.
  kDamaged,
};

// Fills in all of `chunk` but `continues`.
Decoded decode_chunk(const ChunkHead& head, std::string_view body, std::uint32_t function_count,
                     Chunk& chunk);

}  // namespace mixtrace::trace::native
