// CPython without its headers: the functions that the recorder has found, and what the bridge knows
// of the layout of objects, which is the same from 3.8 to 3.14 but for the size of their header.
//
// The bridge runs only where the interpreter calls it, so unlike the rest of the runtime it may
// call out. It does so inside an OwnWork, or to functions marked kHot.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "libmcount/bindings.h"
#include "libmcount/threads.h"
#include "protocol/python.h"

#pragma GCC visibility push(hidden)
namespace mixtrace::runtime::python {

struct Object;
using FrameEvaluator = Object*(void* thread_state, void* frame, int throwing);

struct MethodDefinition {  // PyMethodDef
  const char* name;
  Object* (*function)(Object* self, Object* const* arguments, long count);
  int flags;
  const char* documentation;
};
inline constexpr int kFastCall = 0x80;

struct Allocator {  // PyMemAllocatorEx
  void* context;
  void* (*allocate)(void* context, std::size_t size);
  void* (*allocate_zeroed)(void* context, std::size_t count, std::size_t size);
  void* (*reallocate)(void* context, void* block, std::size_t size);
  void (*free)(void* context, void* block);
};

template <protocol::python::Api kWhich, typename Signature>
struct ApiFunction {
  Signature* address() const { return bound<Signature*>(protocol::python::binding_of(kWhich)); }
  explicit operator bool() const { return address() != nullptr; }

  template <typename... Arguments>
  auto operator()(const Arguments&... arguments) const {
    return address()(arguments...);
  }
};

#define MIXTRACE_PYTHON_FUNCTION(name, use, signature) \
  inline constexpr ApiFunction<protocol::python::Api::name, signature> name;
MIXTRACE_PYTHON_API(MIXTRACE_PYTHON_FUNCTION)
#undef MIXTRACE_PYTHON_FUNCTION

// The interpreter that the bridge is attached to. Written while attaching, when it has one thread.
struct Interpreter {
  protocol::python::Policy policy;
  int minor_version = 0;
  std::size_t header_size = 0;  // sizeof(PyObject), which free threading doubles.
  long extra_index = 0;         // Of our word in each code object.
  std::size_t code_extras = 0;  // The offset of co_extra; 0 where threads may change it under us.
  Object* none = nullptr;
  Object* true_value = nullptr;
  Object* float_type = nullptr;
  Object* complex_type = nullptr;
  Object* module_type = nullptr;
  Object* builtin_type = nullptr;
  Object* descriptor_type = nullptr;  // Of a method that is written in C.
  Object* bound_method_type = nullptr;
  Object* instance_method_type = nullptr;  // Makes a built-in a method, for pybind11.
  Object* property_type = nullptr;
  Object* function_type = nullptr;
  Object* code_type = nullptr;
  void* state = nullptr;  // Null until it is attached, and after its end.
  // Library calls show only where the program makes them. Under -l, until the program starts.
  bool hides_nested_calls = false;
  bool awaits_program = false;
};
extern constinit Interpreter interpreter;

inline bool is_free_threaded() { return interpreter.header_size > 16; }

// Fills in `interpreter` from its header size on. Returns false if objects look otherwise.
bool learn_layout();

template <typename T>
T& field(void* base, std::size_t offset) {
  return *reinterpret_cast<T*>(static_cast<char*>(base) + offset);
}

// `offset` counts from the end of the header.
template <typename T>
T& member(Object* object, std::size_t offset) {
  return field<T>(object, interpreter.header_size + offset);
}

inline void* interpreter_of(void* thread_state) { return field<void*>(thread_state, 16); }

// False in a subinterpreter.
inline bool is_traced_interpreter() {
  return interpreter_of(PyThreadState_Get()) == interpreter.state;
}

inline Object* type_of(Object* object) {
  return field<Object*>(object, interpreter.header_size - sizeof(Object*));
}

// In a type. Each is the field of PyTypeObject with that name after "tp_".
inline constexpr std::size_t kTypeCall = 112, kTypeFlags = 152, kTypeMethods = 216, kTypeDict = 248,
                             kTypeDescrGet = 256, kTypeDescrSet = 264, kTypeDictOffset = 272,
                             kTypeInit = 280, kTypeNew = 296, kTypeMro = 328;

inline const char* name_of_type(Object* type) { return member<const char*>(type, 8); }
inline bool is_callable(Object* object) {
  return member<void*>(type_of(object), kTypeCall) != nullptr;
}
inline Object* base_of_type(Object* type) { return member<Object*>(type, 240); }

enum class TypeFlag { kHeap = 9, kInt = 24, kString = 28, kDict = 29, kType = 31 };
inline bool has_type_flag(Object* object, TypeFlag flag) {
  return (member<std::uint64_t>(type_of(object), kTypeFlags) >> static_cast<int>(flag) & 1) != 0;
}

inline bool is_instance(Object* object, Object* type) {
  Object* base = type_of(object);
  while (base != nullptr && base != type) base = base_of_type(base);
  return base != nullptr;
}

inline bool is_string(Object* object) {
  return object != nullptr && has_type_flag(object, TypeFlag::kString);
}

// None if `tuple` is null.
inline std::span<Object* const> items_of(Object* tuple) {
  if (tuple == nullptr) return {};
  return {&member<Object*>(tuple, interpreter.minor_version >= 14 ? 16 : 8),
          member<std::size_t>(tuple, 0)};
}

// Null unless `callable` is a function or a method that is written in C.
inline const MethodDefinition* definition_of(Object* callable) {
  Object* const type = type_of(callable);
  if (type == interpreter.descriptor_type) return member<const MethodDefinition*>(callable, 24);
  const bool is_builtin =
      type == interpreter.builtin_type || base_of_type(type) == interpreter.builtin_type;
  return is_builtin ? member<const MethodDefinition*>(callable, 0) : nullptr;
}

// Owns a new reference, or null.
class Reference {
 public:
  explicit Reference(Object* object) : object_(object) {
    if (object == nullptr) PyErr_Clear();
  }
  Reference(const Reference&) = delete;
  ~Reference() { Py_DecRef(object_); }

  operator Object*() const { return object_; }

 private:
  Object* object_;
};

inline Reference attribute(Object* object, const char* name) {
  return Reference(object != nullptr ? PyObject_GetAttrString(object, name) : nullptr);
}
// Borrowed, and found without running any code. Null if there is none.
Object* find_in_type(Object* type, const char* name);
Object* find_module(const char* name);
// Null unless `module` is one.
Object* dict_of_module(Object* module);

// 0 if it is not an int.
std::int64_t integer_of(Object* object);
inline std::int64_t integer_attribute(Object* object, const char* name) {
  return integer_of(attribute(object, name));
}

// Copies as much of a str as fits, in UTF-8 with the bytes that it had escaped, and returns the
// size. Anything else is empty. It leaves no cached copy in the object.
std::uint32_t copy_string(Object* string, char* to, std::uint32_t capacity);

bool starts_with(const char* text, const char* start);
bool ends_with(const char* text, const char* end);
bool contains(const char* text, const char* part);
bool equals(const char* text, const char* other);
// Whether `string` is a str with this short text.
bool equals(Object* string, const char* text);

// While one lives, what the bridge calls goes unrecorded, and leaves errno as it was.
class OwnCalls {
 public:
  OwnCalls();
  OwnCalls(const OwnCalls&) = delete;
  ~OwnCalls();

 private:
  BlockedSignals blocked_;  // So that no call of the program's is among the unrecorded ones.
  ThreadAccess thread_;
  std::uint64_t interrupted_ = 0;
  int errno_;
};

// The same for a running interpreter, whose pending exception it puts aside.
class OwnWork {
 public:
  OwnWork() { PyErr_Fetch(&type_, &value_, &traceback_); }
  ~OwnWork() { PyErr_Restore(type_, value_, traceback_); }

 private:
  OwnCalls calls_;
  Object *type_ = nullptr, *value_ = nullptr, *traceback_ = nullptr;
};

}  // namespace mixtrace::runtime::python
#pragma GCC visibility pop
