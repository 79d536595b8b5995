// Tells traces from other directories. prepare_directory is in writer.h.
#pragma once

#include <string>

namespace mixtrace::trace {

enum class Format { kForeign, kNative, kUftrace };

// By the first bytes of `info`.
Format format_of(const std::string& directory);

}  // namespace mixtrace::trace
