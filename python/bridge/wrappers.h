// A library function behind a decorator is a nested library call, and hidden. So the call of the
// wrapper, whose code serves all that the decorator was applied to, takes that function's name.
#pragma once

#include "python/bridge/inquiry.h"

#pragma GCC visibility push(hidden)
namespace mixtrace::runtime::python {

// Tag::kHasAliases and what goes with it, or 0 if it is no wrapper. The caller must hold an
// OwnWork.
std::uint32_t flags_for_wrapper(Activation activation);

// Without kIsBuiltin if this call keeps its own name.
Tag tag_of_wrapped(Activation wrapper, Tag own);

// Whether it is a Python function of the program's. The caller must hold an OwnWork.
bool is_program_function(Object* callable);

// For code that has just started, and has been made from a string, as a dataclass makes its
// `__init__`. If a class of its first argument has it as a special method, appends that name.
bool name_generated_method(Activation activation, Text& name);

}  // namespace mixtrace::runtime::python
#pragma GCC visibility pop
