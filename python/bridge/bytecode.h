// From 3.11 on, watching for calls of built-ins slows every call in the code that is watched. So
// code is watched only if it may make a call that is recorded.
#pragma once

#include "python/bridge/functions.h"

#pragma GCC visibility push(hidden)
namespace mixtrace::runtime::python {

// Tag::kCallsBuiltins and Tag::kHasStarCall, as they apply. Takes an OwnWork for granted.
std::uint32_t flags_for_calls_in(Activation activation);

// From 3.12 on: whether the call `offset` bytes into the code is such as f(*arguments).
bool is_star_call(Object* code, long offset);

// From 3.12 on: whether the call `offset` bytes into the code, which is now calling `callable`,
// needs no watching. The caller must hold an OwnWork.
bool is_harmless_call(Activation activation, long offset, Object* callable);

}  // namespace mixtrace::runtime::python
#pragma GCC visibility pop
