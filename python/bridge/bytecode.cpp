// A call is harmless if its callee is a global, or an attribute of a global module, and is now
// something other than a recorded built-in. Code is watched unless all of its calls are harmless.
#include "python/bridge/bytecode.h"

namespace mixtrace::runtime::python {
namespace {

constexpr int kCache = 0, kAbsent = -1;

// From each version's dis.opmap.
struct Opcodes {
  int load_global, load_attr, push_null, extended_arg, call, call_kw, call_function_ex;
};
constexpr int kFirstVersion = 11;
constexpr Opcodes kOpcodes[] = {
    {116, 106, 2, 144, 171, kAbsent, 142},
    {116, 106, 2, 144, 171, kAbsent, 142},
    {91, 82, 34, 71, 53, 57, 54},
    {92, 80, 33, 69, 52, 55, 4},
};

struct Instruction {
  int opcode = kAbsent;  // At the end.
  long argument = 0;
};

class Scan {
 public:
  Scan(Activation activation, Object* bytes)
      : opcodes_(kOpcodes[interpreter.minor_version - kFirstVersion]),
        activation_(activation),
        names_(attribute(activation.code, "co_names")) {
    PyBytes_AsStringAndSize(bytes, &next_, &left_);
    advance();
  }

  std::uint32_t flags() {
    std::uint32_t flags = 0;
    long unexplained_calls = 0;
    while (current_.opcode != kAbsent) {
      if (current_.opcode == opcodes_.load_global) {
        if (read_harmless_callee()) unexplained_calls--;
        continue;
      }
      const bool is_star_call = current_.opcode == opcodes_.call_function_ex;
      if (is_star_call) flags |= Tag::kHasStarCall;
      if (is_star_call || current_.opcode == opcodes_.call || current_.opcode == opcodes_.call_kw)
        unexplained_calls++;
      advance();
    }
    const bool watch = unexplained_calls != 0 || names_builtin_ || !interpreter.policy.prunes;
    return watch ? flags | Tag::kCallsBuiltins : flags;
  }

 private:
  void advance() {
    for (current_ = {}; left_ >= 2 && current_.opcode == kAbsent; next_ += 2, left_ -= 2) {
      const int opcode = static_cast<unsigned char>(next_[0]);
      if (opcode == kCache) continue;
      current_.argument = current_.argument << 8 | static_cast<unsigned char>(next_[1]);
      if (opcode != opcodes_.extended_arg) current_.opcode = opcode;
    }
  }

  Object* find(Object* dict, long name_index) const {
    if (dict == nullptr || names_ == nullptr || !has_type_flag(dict, TypeFlag::kDict))
      return nullptr;
    Object* const name = PyTuple_GetItem(names_, name_index);
    return name != nullptr ? PyDict_GetItem(dict, name) : nullptr;
  }

  // Reads a global and the attributes that are taken of it. A callee comes with a null: the low bit
  // of the global's argument pushes it or, from 3.13 on, an instruction after the attributes.
  bool read_harmless_callee() {
    bool is_callee = (current_.argument & 1) != 0;
    Object* value = find(activation_.globals(), current_.argument >> 1);
    if (value == nullptr) value = find(activation_.builtins(), current_.argument >> 1);
    const int attribute_shift = interpreter.minor_version >= 12 ? 1 : 0;
    for (advance(); current_.opcode == opcodes_.load_attr;) {
      const bool is_method = (current_.argument & attribute_shift) != 0;
      const bool in_module = value != nullptr && type_of(value) == interpreter.module_type;
      value = in_module && !is_method
                  ? find(PyModule_GetDict(value), current_.argument >> attribute_shift)
                  : nullptr;
      advance();
      if (interpreter.minor_version >= 13) is_callee = current_.opcode == opcodes_.push_null;
    }
    if (value == nullptr || type_of(value) == interpreter.bound_method_type) return false;
    if (const MethodDefinition* definition = definition_of(value)) {
      const Tag tag = tag_of_builtin(value, *definition);
      names_builtin_ |= tag.function != 0 || !tag.has(Tag::kKnown);
    }
    return is_callee && is_callable(value);
  }

  const Opcodes& opcodes_;
  const Activation activation_;
  const Reference names_;
  char* next_ = nullptr;
  long left_ = 0;
  Instruction current_;
  bool names_builtin_ = false;
};

// If a call of sys.setprofile is watched, the new profiler hears of its return without having heard
// of the call. The standard library's `profile` fails an assertion then.
bool sets_profiler(Object* code) {
  const Reference names = attribute(code, "co_names");
  return names != nullptr &&
         integer_of(Reference(PyObject_CallMethod(names, "count", "s", "setprofile"))) != 0;
}

}  // namespace

std::uint32_t flags_for_calls_in(Activation activation) {
  if (sets_profiler(activation.code)) return 0;
  const Reference bytes(PyCode_GetCode ? PyCode_GetCode(activation.code) : nullptr);
  if (bytes == nullptr) return Tag::kCallsBuiltins | Tag::kHasStarCall;
  return Scan(activation, bytes).flags();
}

}  // namespace mixtrace::runtime::python
