// --with-syms: names, source lines and signatures that were saved from a file before it was
// stripped, as uftrace's NAME.sym and NAME.dbg or in an earlier trace.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "compat/read/symbol_files.h"
#include "trace/reader.h"

namespace mixtrace::trace {

class SavedSymbols {
 public:
  // Throws Error if the directory cannot be read.
  explicit SavedSymbols(std::string directory);

  // No symbols unless they are of the same build. `base` is the module's lowest address as its
  // file has it, or any higher number if that is 0.
  uftrace::SymbolFiles of(const Module& module, std::uint64_t base) const;

  // Names the functions that were recorded as "<FILE+0xOFFSET>", and adds source lines.
  void apply_to(Metadata& metadata) const;

 private:
  uftrace::SymbolFiles from_trace(const Module& module, std::uint64_t base) const;

  std::string directory_;
  std::optional<Metadata> trace_;  // If it is a trace in our own format.
};

}  // namespace mixtrace::trace
