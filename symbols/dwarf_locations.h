// Reads from DWARF where a parameter is when its function is entered.
#pragma once

#include <elfutils/libdw.h>

#include <span>

#include "symbols/signature.h"

namespace mixtrace::symbols {

// The address to ask about. Clang starts its lists of locations after a patchable entry's padding.
std::uint64_t start_of_locations(Dwarf_Die& function, std::span<Dwarf_Die> parameters,
                                 std::uint64_t entry);

// Of the value, or with `of_address` of the pointer by which it is passed.
EntryLocation location_at_entry(Dwarf_Die& parameter, std::uint64_t entry, bool of_address);

// Whether it is certain that the function gets the value itself, and not its address.
bool is_passed_by_value(Dwarf_Die& parameter, std::uint64_t entry);

}  // namespace mixtrace::symbols
