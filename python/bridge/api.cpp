#include "python/bridge/api.h"

#include <cerrno>

#include "libmcount/probe_kit/tracker.h"

namespace mixtrace::runtime::python {
namespace {

// Returns how many of the four bytes it has used.
std::uint32_t encode_utf8(std::uint32_t letter, char* bytes) {
  const bool is_escaped_byte = letter >= 0xdc80 && letter <= 0xdcff;
  if (letter < 0x80 || is_escaped_byte) {
    bytes[0] = static_cast<char>(letter);
    return 1;
  }
  const std::uint32_t size = letter < 0x800 ? 2 : letter < 0x10000 ? 3 : 4;
  for (std::uint32_t i = size - 1; i > 0; i--, letter >>= 6) {
    bytes[i] = static_cast<char>(0x80 | (letter & 0x3f));
  }
  bytes[0] = static_cast<char>(0xf00 >> size | letter);
  return size;
}

}  // namespace

constinit Interpreter interpreter;

// Types come from objects, not from the interpreter's variables, which a program that embeds it may
// have copied or may not export.
bool learn_layout() {
  Interpreter& self = interpreter;
  Object* const builtins = PyEval_GetBuiltins();
  if (builtins == nullptr || Reference(PyObject_Type(builtins)) != type_of(builtins)) return false;
  static constexpr MethodDefinition kSample{"sample", nullptr, kFastCall, nullptr};
  const Reference builtin(PyCFunction_NewEx(&kSample, nullptr, nullptr));
  if (builtin == nullptr) return false;
  const Reference bound_method(PyMethod_New(builtin, builtins));
  const Reference descriptor = attribute(type_of(builtins), "get");
  const Reference instance_method(PyInstanceMethod_New(builtin));
  Object* const module = find_module("_frozen_importlib");
  const Reference function = attribute(module, "__import__");
  const Reference code = attribute(function, "__code__");
  if (bound_method == nullptr || descriptor == nullptr || instance_method == nullptr ||
      code == nullptr) {
    return false;
  }

  self.none = Reference(Py_BuildValue(""));
  self.true_value = PyDict_GetItemString(builtins, "True");
  self.float_type = PyDict_GetItemString(builtins, "float");
  self.complex_type = PyDict_GetItemString(builtins, "complex");
  self.module_type = type_of(module);
  self.builtin_type = type_of(builtin);
  self.descriptor_type = type_of(descriptor);
  self.bound_method_type = type_of(bound_method);
  self.instance_method_type = type_of(instance_method);
  self.property_type = PyDict_GetItemString(builtins, "property");
  self.function_type = type_of(function);
  self.code_type = type_of(code);
  self.extra_index = PyUnstable_Eval_RequestCodeExtraIndex(nullptr);
  constexpr std::size_t kCodeExtras[] = {144, 144, 144, 176, 184, 192, 200};  // From 3.8 on.
  if (!is_free_threaded()) self.code_extras = kCodeExtras[self.minor_version - 8];
  return self.extra_index >= 0 && definition_of(builtin) == &kSample &&
         has_type_flag(builtins, TypeFlag::kDict);
}

Object* find_in_type(Object* type, const char* name) {
  const Reference key(PyUnicode_InternFromString(name));
  return key != nullptr ? _PyType_Lookup(type, key) : nullptr;
}

Object* find_module(const char* name) {
  Object* const modules = PySys_GetObject("modules");
  return modules != nullptr ? PyDict_GetItemString(modules, name) : nullptr;
}

Object* dict_of_module(Object* module) {
  return module != nullptr && is_instance(module, interpreter.module_type)
             ? PyModule_GetDict(module)
             : nullptr;
}

std::int64_t integer_of(Object* object) {
  int overflow = 0;
  return object != nullptr && has_type_flag(object, TypeFlag::kInt)
             ? PyLong_AsLongLongAndOverflow(object, &overflow)
             : 0;
}

std::uint32_t copy_string(Object* string, char* to, std::uint32_t capacity) {
  if (!is_string(string)) return 0;
  const long length = PyUnicode_GetLength(string);
  std::uint32_t size = 0;
  for (long index = 0; index < length; index++) {
    char bytes[4];
    const std::uint32_t count = encode_utf8(PyUnicode_ReadChar(string, index), bytes);
    if (size + count > capacity) break;
    for (std::uint32_t i = 0; i < count; i++) to[size++] = bytes[i];
  }
  return size;
}

bool starts_with(const char* text, const char* start) {
  for (; *start != '\0'; text++, start++) {
    if (*text != *start) return false;
  }
  return true;
}

bool equals(const char* text, const char* other) {
  return starts_with(text, other) && text[string_length(other)] == '\0';
}

bool ends_with(const char* text, const char* end) {
  const std::size_t size = string_length(text), end_size = string_length(end);
  return size >= end_size && starts_with(text + size - end_size, end);
}

bool contains(const char* text, const char* part) {
  while (*text != '\0' && !starts_with(text, part)) text++;
  return *text != '\0';
}

bool equals(Object* string, const char* text) {
  char copy[64];
  copy[copy_string(string, copy, sizeof copy - 1)] = '\0';
  return equals(copy, text);
}

// Hooks find the thread at work and let their calls pass, which they count as a handler's.
OwnCalls::OwnCalls() : thread_(reinterpret_cast<std::uint64_t>(this)) {
  if (thread_) interrupted_ = (*thread_).ring->interrupted;
  if (thread_) makes_own_calls = true;
  errno_ = errno;
}

OwnCalls::~OwnCalls() {
  errno = errno_;
  if (thread_) (*thread_).ring->interrupted = interrupted_;
  if (thread_) makes_own_calls = false;
}

}  // namespace mixtrace::runtime::python
