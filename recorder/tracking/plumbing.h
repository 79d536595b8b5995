// Which code merely acts for its caller, and so is not what --track charges.
#pragma once

#include <string_view>

namespace mixtrace::recorder {

// The libraries of the C and C++ languages, the loader, and allocators.
bool is_plumbing_library(std::string_view soname);
// Those through which Fortran, C++ and Python reach MPI and HDF5.
bool is_language_binding(std::string_view path);
// jemalloc and its like.
bool is_allocator_library(std::string_view soname);
// An extension module that is installed, and so no part of the Python program that uses it.
bool is_python_package(std::string_view path);

// `name` is demangled in the simple style.
bool is_plumbing_function(std::string_view name);

}  // namespace mixtrace::recorder
