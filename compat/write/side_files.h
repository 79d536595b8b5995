// Files in uftrace's formats that `record` leaves beside a native trace, for users' scripts and for
// --with-syms. The trace needs none of them, so a failure to write one is no error.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <utility>

#include "symbols/elf_file.h"
#include "symbols/function_table.h"
#include "symbols/source_lines.h"
#include "trace/value_spec.h"

namespace mixtrace::compat {

// Writes -t to default.opts.
void save_time_filter(const std::string& directory, std::uint64_t min_duration_ns);

struct SymbolSource {
  const symbols::ElfFile& elf;
  const symbols::FunctionTable& table;
  std::uint64_t begin = 0;  // The files give addresses as offsets from this one.
};

// NAME.sym: the functions and variables.
void save_symbols(const std::string& directory, const SymbolSource& file);

// The specs of the arguments and of the result, for the function at an address.
using SignatureFinder =
    std::function<std::optional<std::pair<trace::SpecList, trace::SpecList>>(std::uint64_t)>;

// NAME.dbg: each function's source line and signature.
void save_debug_information(const std::string& directory, const SymbolSource& file,
                            symbols::SourceLines& lines, const SignatureFinder& signature_at);

}  // namespace mixtrace::compat
