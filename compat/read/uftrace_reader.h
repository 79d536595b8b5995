#pragma once

#include <memory>
#include <string>

#include "trace/open_options.h"

namespace mixtrace::trace::uftrace {

// Reads a directory of uftrace 0.13 to 0.19. Throws DirectoryError.
std::unique_ptr<Reader> open_reader(const std::string& directory, const OpenOptions& options);

}  // namespace mixtrace::trace::uftrace
