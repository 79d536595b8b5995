// Lets trace::open_trace() read recordings of uftrace, and take symbols from uftrace's files.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "trace/open_options.h"

namespace mixtrace::trace {
class SavedSymbols;
}

namespace mixtrace::trace::uftrace {

// Gives a symbol's name in the simple style. Only a recording with -A or -R on C++ names needs one,
// to tell how long each function's arguments are.
using Demangler = std::string (*)(std::string_view symbol);

struct ReadOptions {
  Demangler demangler = nullptr;
  std::shared_ptr<const SavedSymbols> symbols;  // --with-syms
  bool events_outside_calls = false;
  bool library_names = false;  // --libname
};

OpenOptions open_options(const ReadOptions& options = {});

}  // namespace mixtrace::trace::uftrace
