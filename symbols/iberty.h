#pragma once

#if __has_include(<libiberty/demangle.h>)

#define HAVE_DECL_BASENAME 1  // Or it declares a basename() that clashes with glibc's.
#include <libiberty/demangle.h>

#else  // conda-forge's GCC has the library alone. These parts of it are the same in all versions.

#include <cstddef>

enum { DMGL_NO_OPTS = 0, DMGL_PARAMS = 1 << 0, DMGL_ANSI = 1 << 1, DMGL_VERBOSE = 1 << 3 };

extern "C" {
using demangle_callbackref = void (*)(const char*, std::size_t, void*);
int cplus_demangle_v3_callback(const char* symbol, int options, demangle_callbackref, void*);
int rust_demangle_callback(const char* symbol, int options, demangle_callbackref, void*);
}

#endif
