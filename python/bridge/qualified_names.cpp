#include "python/bridge/qualified_names.h"

namespace mixtrace::runtime::python {
namespace {

// The same from 3.8 to 3.10.
enum Opcode : std::uint8_t { kLoadConst = 100, kMakeFunction = 132, kExtendedArg = 144 };

constinit long name_index = -1;  // Of a second word in each code object, which owns the name.

void release_name(void* name) { Py_DecRef(static_cast<Object*>(name)); }

}  // namespace

void prepare_qualified_names() {
  name_index =
      interpreter.minor_version <= 10 ? PyUnstable_Eval_RequestCodeExtraIndex(release_name) : -1;
}

// A function is made by LOAD_CONST code, LOAD_CONST name, MAKE_FUNCTION.
void name_nested_code(Object* code) {
  if (name_index < 0) return;
  const Reference bytecode = attribute(code, "co_code");
  const Reference tuple = attribute(code, "co_consts");
  const std::span<Object* const> constants = items_of(tuple);
  char* bytes = nullptr;
  long size = 0;
  if (bytecode == nullptr || PyBytes_AsStringAndSize(bytecode, &bytes, &size) != 0) return;
  Object *nested = nullptr, *name = nullptr;
  std::size_t argument = 0;
  for (long offset = 0; offset + 1 < size; offset += 2) {
    const auto opcode = static_cast<std::uint8_t>(bytes[offset]);
    argument = argument << 8 | static_cast<std::uint8_t>(bytes[offset + 1]);
    if (opcode == kExtendedArg) continue;
    if (opcode == kMakeFunction && nested != nullptr && type_of(nested) == interpreter.code_type &&
        is_string(name)) {
      PyUnstable_Code_SetExtra(nested, name_index, Py_BuildValue("O", name));
    }
    nested = name;
    name = opcode == kLoadConst && argument < constants.size() ? constants[argument] : nullptr;
    argument = 0;
  }
}

void append_qualified_name(Object* code, Text& text) {
  if (interpreter.minor_version >= 11) return text.append(attribute(code, "co_qualname"));
  void* name = nullptr;
  if (name_index >= 0) PyUnstable_Code_GetExtra(code, name_index, &name);
  if (name != nullptr) return text.append(static_cast<Object*>(name));
  text.append(attribute(code, "co_name"));
}

}  // namespace mixtrace::runtime::python
