// A data directory as a whole: what it holds, how to open it, and how to make room for a new trace.
#pragma once

#include <memory>
#include <string>

#include "trace/open_options.h"

namespace mixtrace::trace {

enum class Format { kForeign, kNative, kUftrace };

// By the first bytes of `info`.
Format format_of(const std::string& directory);

// Throws DirectoryError for a directory that is missing, foreign, too new or beyond repair.
std::unique_ptr<Reader> open_trace(const std::string& directory, const OpenOptions& options = {});

// Leaves an empty directory at `path`. An earlier trace there moves to `path`.old. Throws Error,
// having changed nothing, if either holds anything but a trace.
void prepare_directory(const std::string& path);

}  // namespace mixtrace::trace
