// Says for people where a function or an address is: in a crash report, or in advice on overhead.
// Thread-safe.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "recorder/process/image.h"
#include "recorder/services/registry.h"

namespace mixtrace::recorder {

struct CodePlace {
  std::string function;  // Demangled.
  std::string source;    // FILE:LINE, if known.
  std::string module;
  bool is_python = false, is_library_call = false, is_in_executable = false;
};

// A native function's source takes DWARF to be read.
CodePlace describe_function(Registry& registry, trace::FunctionId function,
                            bool with_source = true);
// For a return address, pass the one before it.
CodePlace describe_address(Registry& registry, const Image& image, std::uint64_t address);
// Where an address in an arena would be, were the function not hooked. Nothing for other addresses.
std::optional<std::uint64_t> original_address(Registry& registry, const Image& image,
                                              std::uint64_t address);

}  // namespace mixtrace::recorder
