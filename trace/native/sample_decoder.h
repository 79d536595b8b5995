#pragma once

#include <cstddef>
#include <optional>
#include <string_view>
#include <vector>

#include "trace/native/chunk_decoder.h"
#include "trace/native/sample_format.h"
#include "trace/samples.h"

namespace mixtrace::trace::native {

// Nothing if it is malformed or beyond the limits.
std::optional<SampleChunkHead> decode_sample_head(std::string_view bytes);

struct SampleTableSizes {
  std::size_t stacks = 0, lines = 0;
};

Decoded decode_samples(const SampleChunkHead& head, std::string_view body, SampleTableSizes sizes,
                       std::vector<Sample>& samples);

}  // namespace mixtrace::trace::native
