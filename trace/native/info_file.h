// `info`: a line with the magic and the version, then two sections of key:value lines, each closed
// by a checksum. The second is appended when the recording ends.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "trace/model.h"

namespace mixtrace::trace::native {

constexpr std::size_t kMaxInfoSize = std::size_t{32} << 20;
constexpr std::size_t kMaxInfoEndSize = 512;

std::string encode_info_start(const RecordingStart& start);
std::string encode_info_end(const RecordingEnd& end);

struct Info {
  RecordingStart start;
  std::optional<RecordingEnd> end;
  bool damaged = false;
};

// Throws DirectoryError for a version that this build does not read.
Info decode_info(std::string_view text, const std::string& directory);

}  // namespace mixtrace::trace::native
