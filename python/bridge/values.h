// -A and -R. Numbers, strings, booleans and None are recorded by value, and anything else by the
// name of its type, so no code of the program's runs.
#pragma once

#include "python/bridge/functions.h"

#pragma GCC visibility push(hidden)
namespace mixtrace::runtime::python {

// Borrowed, and null if there is none. The caller must hold an OwnWork.
Object* argument_of(Activation activation, long index);

// As open_call() and close_call(), with the values that the options ask for, if any. `result` is
// null for an exception.
void open_call_with_values(Tag tag, const void* key, Activation activation);
void close_call_with_result(const void* key, Object* result);

}  // namespace mixtrace::runtime::python
#pragma GCC visibility pop
