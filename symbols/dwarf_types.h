// Reads types from DWARF, for SourceLines.
#pragma once

#include <elfutils/libdw.h>

#include <optional>
#include <string_view>

#include "symbols/signature.h"

namespace mixtrace::symbols {

// `entry` is the address of the function's first instruction.
Signature read_signature(Dwarf_Die& function, std::uint64_t entry);

// An enum in or below `scope` that has this name, or a typedef of this name.
std::optional<ValueType> find_enum_in(Dwarf_Die& scope, std::string_view name);

}  // namespace mixtrace::symbols
