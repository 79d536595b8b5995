// Calls of compiled code that the interpreter does not report. They are seen by replacing the
// function in a type that makes them:
//
//   property, on get and set     the accessors of pybind11 and nanobind
//   instancemethod, as it binds  pybind11's methods, among them constructors and operators
//   up to 3.10, on call          each class, and the objects of extension types such as ufuncs
#pragma once

#include "python/bridge/api.h"

#pragma GCC visibility push(hidden)
namespace mixtrace::runtime::python {

// As the bridge attaches. The caller must hold an OwnWork.
void watch_builtin_types();

// For a type that is about to become ready.
void watch_new_type(Object* type);

// From now on, a call of this object is recorded if its function is compiled.
void watch_bound_method(Object* method);

}  // namespace mixtrace::runtime::python
#pragma GCC visibility pop
