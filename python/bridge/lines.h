// Tells which line of its source a Python call has reached.
#pragma once

#include <cstdint>

#include "libmcount/state.h"

#pragma GCC visibility push(hidden)
namespace mixtrace::runtime::python {

// `call` is an open Python call of the calling thread, and no built-in. While it calls other code,
// its line is that of this call. Returns 0 if the line is unknown.
//
// Unlike the rest of the bridge, it keeps all rules of libmcount/system.h. So a signal handler may
// call it at any instruction, with or without the interpreter's lock.
std::uint32_t line_of(const Frame& call);

}  // namespace mixtrace::runtime::python
#pragma GCC visibility pop
