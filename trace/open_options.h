// What a reader may need beyond the directory.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "trace/reader.h"

namespace mixtrace::trace {

// compat/read/open_options.h fills in the two functions, which know uftrace's files.
struct OpenOptions {
  bool events_outside_calls = false;
  std::function<void(Metadata&)> add_saved_symbols;  // --with-syms
  std::function<std::unique_ptr<Reader>(const std::string& directory)> open_uftrace;
};

}  // namespace mixtrace::trace
