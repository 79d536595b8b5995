#pragma once

#include <memory>
#include <string>

#include "trace/open_options.h"

namespace mixtrace::trace::native {

// The reader holds no descriptor. Throws DirectoryError.
std::unique_ptr<Reader> open_reader(const std::string& directory, const OpenOptions& options);

}  // namespace mixtrace::trace::native
