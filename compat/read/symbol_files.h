// A module's NAME.sym and NAME.dbg.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "trace/model.h"
#include "trace/value_spec.h"

namespace mixtrace::trace::uftrace {

// What NAME.dbg adds for decoding a function's arguments.
struct Signature {
  std::string displayed_name;
  std::string arguments, result;  // SPEC,...
};

struct Symbol {
  Function function;  // Its address is the offset from the start of the module's mapping.
  Signature signature;
  bool is_code = true;
};

struct SymbolFiles {
  std::vector<Symbol> symbols;  // By address. None if the module has no symbol file.
  std::vector<Enum> enums;
  std::string build_id;  // As the file has it; may be empty.

  // Null if no symbol holds the offset.
  const Symbol* find(std::uint64_t offset) const;
};

SymbolFiles read_symbols(const std::string& directory, const Module& module);

}  // namespace mixtrace::trace::uftrace
