// A function's signature as specs: from DWARF, else from --with-syms, else from the built-in list.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "arch/calling_convention.h"
#include "planner/files/module_file.h"
#include "planner/values/value_rules.h"

namespace mixtrace::planner {

// `address` is 0 for a library call.
Specs known_signature(ModuleFile& file, std::uint64_t address, std::string_view symbol);

// Only what DWARF says. Nothing if it does not describe the function.
std::optional<Specs> described_signature(ModuleFile& file, std::uint64_t address);

// Points a user's argN and fpargN to where an optimiser has moved those arguments.
void follow_arguments(trace::SpecList& specs, ModuleFile& file, std::uint64_t address);

// The same for the rule's if:argN. A constant decides it now, and without a value it holds.
void follow_condition(protocol::FunctionRule& rule, ModuleFile& file, std::uint64_t address);

// As in uftrace, what a user's spec seeks far up the stack reads as 0.
void zero_if_beyond_limit(trace::ValueSpec& spec);

// For e:NAME in a spec for one of the file's functions. Null if there is none.
std::shared_ptr<const trace::Enum> find_enum(ModuleFile& file, const std::string& name);

// Nothing if it names a register that passes no value.
std::optional<ValuePlace> place_of(const trace::ValueSpec& spec);

}  // namespace mixtrace::planner
