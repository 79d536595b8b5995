// Which code merely acts for its caller, and so is not what --track charges.
#pragma once

#include <string_view>

namespace mixtrace::recorder {

// The libraries of the C and C++ languages, the loader, and allocators.
bool is_plumbing_library(std::string_view soname);
// jemalloc and its like.
bool is_allocator_library(std::string_view soname);

// `name` is demangled in the simple style.
bool is_plumbing_function(std::string_view name);

}  // namespace mixtrace::recorder
