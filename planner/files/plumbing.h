// Code that merely acts for its caller is *plumbing*: to charge an allocation to std::allocator, or
// a sample to the inside of memcpy, would tell the user nothing. These lists say which code that
// is.
#pragma once

#include <string_view>

#include "symbols/source_lines.h"

namespace mixtrace::planner {

// The C library proper and the loader, where all threads start.
bool is_system_library(std::string_view soname);
// The libraries of the C and C++ languages, the loader, and allocators.
bool is_plumbing_library(std::string_view soname);
// Those, and the libraries that make up MPI, OpenMP and Python's standard library.
bool is_runtime_library(std::string_view soname, std::string_view path);
// Those through which Fortran, C++ and Python reach MPI and HDF5.
bool is_language_wrapper(std::string_view path);
// jemalloc and its like.
bool is_allocator_library(std::string_view soname);
// An extension module that is installed, and so no part of the Python program that uses it.
bool is_python_package(std::string_view path);

// `name` is demangled in the simple style.
bool is_plumbing_function(std::string_view name);
// For a program that has CPython linked in beside code of its own.
bool is_interpreter_function(std::string_view symbol);
// Of C, C++ or Rust, or one of the compiler's intrinsics.
bool is_standard_library(const symbols::InlinedFunction& function);

}  // namespace mixtrace::planner
