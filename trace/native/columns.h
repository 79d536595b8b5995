// Bodies that are worth compressing consist of columns: runs of like bytes, each packed on its own.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "trace/native/fields.h"

namespace mixtrace::trace::native {

enum class ColumnTag : std::uint32_t {
  kOpenCalls = 1,
  kOps = 2,
  kRareOps = 3,
  kDeltas = 4,
  kLongDeltas = 5,
  kFunctions = 6,
  kPayloads = 7,  // Only in format 1.
  kEstimatedStarts = 8,
  kPayloadChanges = 9,
  kSampleTableRows = 10,
  kSampleTimes = 11,
  kSampleCpu = 12,
  kSampleSystem = 13,
  kSampleStacks = 14,
  kSampleLines = 15,
  kMpiFields = 20,
  kMpiTimes = 21,
  kTrackPaths = 30,
  kTrackTexts = 31,
  kTrackTallies = 32,
  kTrackRecords = 33,
  kTrackTimes = 34,
};

// What there is to gain from a column. Readers need not know.
enum class Packing {
  kRepeats,      // Sequences recur.
  kFrequencies,  // Noise with a skewed distribution, where searching for repeats is wasted.
  kQuick,        // Sequences recur, but the traced program is waiting.
};

// Empty columns are left out.
void append_column(std::string& body, ColumnTag tag, std::string_view bytes, Packing packing);

// The column's bytes, which lie in `body` or `buffer`, and are empty if it is absent. Nothing if
// the body is malformed or the column is longer than `max_size`.
std::optional<std::string_view> read_column(std::string_view body, ColumnTag tag,
                                            std::size_t max_size, std::string& buffer);

}  // namespace mixtrace::trace::native
