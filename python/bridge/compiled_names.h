// Finds the module and the qualified name of compiled code, and puts them into an inquiry. None of
// the program's code runs for that. The caller of each of these must hold an OwnWork.
#pragma once

#include "python/bridge/inquiry.h"

#pragma GCC visibility push(hidden)
namespace mixtrace::runtime::python {

// `owner` is a class that is known to hold `callable`, or null.
void name_builtin(Object* callable, const MethodDefinition& definition, Object* owner,
                  Inquiry& inquiry);
// With `has_own_look_up`, attributes are asked of the object's type, which must be a compiled one.
void name_object(Object* callable, Object* name, bool has_own_look_up, Object* owner,
                 Inquiry& inquiry);
// Its exported symbol, or else its place in its file.
void name_code_at(const void* address, Text& name);
// Up to the dot, after which the caller adds the member.
void name_member_of(Object* type, Inquiry& inquiry);

// Whether PyObject_GenericGetAttr() reads it from an object of this type without running Python.
bool is_plain_attribute(Object* type, const char* name);
// Null unless it is such a one. `object` may be null.
Reference plain_attribute(Object* object, const char* name);

}  // namespace mixtrace::runtime::python
#pragma GCC visibility pop
