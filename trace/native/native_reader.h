#pragma once

#include <memory>
#include <string>

#include "trace/reader.h"

namespace mixtrace::trace::native {

// The reader holds no descriptor. Throws DirectoryError.
std::unique_ptr<Reader> open_reader(const std::string& directory);

}  // namespace mixtrace::trace::native
