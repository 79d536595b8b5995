// Files that are mapped into memory. They are I/O, and no part of the heap.
#pragma once

#include "probes/io/runtime/invocation.h"

#pragma GCC visibility push(hidden)
namespace mixtrace::runtime::io {

// Of the arguments of mmap.
bool maps_file(const Word* arguments);

}  // namespace mixtrace::runtime::io
#pragma GCC visibility pop
