// Names the functions whose symbols do not say what the source calls them: OpenMP regions, Fortran
// procedures, some clones, and functions that the linker has folded. DWARF is read for the first
// two kinds only.
#pragma once

#include <string>
#include <string_view>

#include "planner/files/module_file.h"

namespace mixtrace::planner {

// For each such function its stored symbol (see symbols/stored_symbol.h), by address.
std::map<std::uint64_t, std::string> find_source_names(ModuleFile& file);

// The stored symbol for a library call that the file makes.
std::string name_of_import(const symbols::ElfFile& file, std::string_view symbol);

}  // namespace mixtrace::planner
