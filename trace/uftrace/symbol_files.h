// A module's NAME.sym and NAME.dbg.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "trace/model.h"

namespace mixtrace::trace::uftrace {

// What NAME.dbg adds for decoding a function's arguments.
struct Signature {
  std::string displayed_name;
  std::string arguments, result;  // SPEC,...
};

struct Symbol {
  Function function;  // Its address is the offset from the start of the module's mapping.
  Signature signature;
};

// The module's functions by address; none if it has no symbol file.
std::vector<Symbol> read_symbols(const std::string& directory, const Module& module);

}  // namespace mixtrace::trace::uftrace
