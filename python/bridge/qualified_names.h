// Names such as `Tally.add`. Up to 3.10 a code object knows only `add`, and the full name is a
// constant in the code that makes its function. The caller of each of these must hold an OwnWork.
#pragma once

#include "python/bridge/inquiry.h"

#pragma GCC visibility push(hidden)
namespace mixtrace::runtime::python {

void prepare_qualified_names();

// Before `code` runs: hands each function that it defines its name.
void name_nested_code(Object* code);

void append_qualified_name(Object* code, Text& text);

}  // namespace mixtrace::runtime::python
#pragma GCC visibility pop
