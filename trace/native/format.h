// Names and numbers of mixtrace's own format, which docs/data-format.md describes.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace mixtrace::trace::native {

// Readers skip unknown keys, records, columns and trailing fields, so additions keep the version.
constexpr std::string_view kMagic = "mixtrace-data ";
constexpr unsigned kFormatVersion = 2;

constexpr const char* kInfoFile = "info";
constexpr const char* kTaskFile = "task.txt";
constexpr const char* kTablesFile = "tables.dat";
constexpr const char* kStatusFile = "status.dat";

// "events-000001.dat" and back.
std::string segment_name(std::uint32_t number);
std::optional<std::uint32_t> segment_number(std::string_view name);

enum class RecordType : std::uint16_t {
  // In tables.dat.
  kModule = 1,
  kFunctions = 2,
  kSession = 3,
  kMappings = 4,
  kStream = 5,
  kRename = 6,  // Without a time. Only 0.1 wrote it.
  kStreamEnd = 7,
  kGap = 8,
  kCrashReport = 9,
  kEnum = 10,
  kStacks = 11,
  kSourceFiles = 12,
  kSampledLines = 13,
  kRenaming = 19,
  kMpiDefinitions = 20,
  kTrackTables = 24,
  // In segments.
  kChunk = 32,
  kSnapshot = 33,  // A chunk that counts only while it is the last word of its stream.
  kCpuChanges = 34,
  kSampleChunk = 35,
  kMpiChunk = 40,
  kTrackChunk = 44,
  // In status.dat.
  kStatus = 64,
};

}  // namespace mixtrace::trace::native
