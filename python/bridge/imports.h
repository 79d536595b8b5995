// An import runs inside importlib, where further library calls are hidden. The module that the
// program asked for shows all the same, as `numpy.<module>`, so that the import has a name.
#pragma once

#include "python/bridge/functions.h"

#pragma GCC visibility push(hidden)
namespace mixtrace::runtime::python {

// The functions of the trace directly inside which a module shows.
void add_importer(std::uint32_t function);
bool is_importer(std::uint32_t function);

// Whether it is a module's top level, or the function of importlib that loads one module. The
// caller must hold an OwnWork.
bool may_be_import(Object* code);

inline bool loads_modules(Tag tag) { return tag.has(Tag::kMayBeImport) && !tag.has(Tag::kIsBody); }

// An extension module has no top level in Python, so the call that loads it takes that name.
// Without kIsBuiltin for any other module.
Tag tag_of_loaded_extension(Activation loader);

}  // namespace mixtrace::runtime::python
#pragma GCC visibility pop
