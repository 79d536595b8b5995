#pragma once

#define HAVE_DECL_BASENAME 1  // Or it declares a basename() that clashes with glibc's.
#include <libiberty/demangle.h>
