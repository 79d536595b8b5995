// What a reader may need beyond the directory.
#pragma once

#include <memory>
#include <string>

#include "trace/reader.h"

namespace mixtrace::trace {

class SavedSymbols;

struct OpenOptions {
  Demangler demangler = nullptr;
  std::shared_ptr<const SavedSymbols> symbols;  // --with-syms
  bool events_outside_calls = false;
  bool library_names = false;  // Changes only how a recording of uftrace is read.
};

// Otherwise as in reader.h.
std::unique_ptr<Reader> open_trace(const std::string& directory, const OpenOptions& options);

}  // namespace mixtrace::trace
