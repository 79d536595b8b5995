// A callable is freed without notice, and another may get its address. So a tag is remembered under
// a key that also holds the callable's name.
#include "python/bridge/compiled.h"

#include "libmcount/modules.h"
#include "python/bridge/compiled_names.h"
#include "python/bridge/inquiry.h"
#include "python/bridge/wrappers.h"

namespace mixtrace::runtime::python {
namespace {

using protocol::python::Topic;

// How the objects of a type are told apart. It is kept in the top byte of the type's tag.
enum class Kind : std::uint8_t {
  kByType,      // The type's tag is that of each.
  kByName,      // By `__name__`.
  kByOwnName,   // The same, where only the type's own attribute look-up knows that name.
  kCython,      // By `__qualname__`. Its closures are many objects with one definition.
  kOfCffi,      // By the address of its code.
  kHoldsFirst,  // It calls the object in its first field.
  kHoldsSecond,
};
constexpr int kKindShift = 24;

constinit Object* name_key = nullptr;
constinit Object* qualified_name_key = nullptr;

Tag tag_for(Kind kind) { return {0, Tag::kKnown | static_cast<std::uint32_t>(kind) << kKindShift}; }

// If `method` is the Python face of a slot, the compiled type that has filled the slot.
Object* type_behind(Object* method) {
  return method != nullptr && equals(name_of_type(type_of(method)), "wrapper_descriptor")
             ? member<Object*>(method, 0)
             : nullptr;
}

bool is_of_cython(const char* type_name) { return contains(type_name, "cython_function"); }
bool is_of_nanobind(const char* type_name) { return starts_with(type_name, "nanobind."); }

// `__init__` or `__call__`, where it is no slot. Those of pybind11 are seen as they are bound; see
// type_slots.h.
Tag tag_of_special_method(Object* method) {
  if (method == nullptr) return kUnrecorded;
  const char* const name = name_of_type(type_of(method));
  return is_of_cython(name) || is_of_nanobind(name) ? tag_of_compiled(method) : kUnrecorded;
}

Tag look_up_slot(Topic topic, Object* type, const char* slot) {
  Inquiry inquiry(topic);
  name_member_of(type, inquiry);
  inquiry.name.append(slot);
  if (topic == Topic::kClass) {
    // Modules that are built into the interpreter have no file.
    Object* const globals = dict_of_module(find_module(inquiry.module.bytes));
    if (globals == nullptr) inquiry.module_file.append("<unknown>");
    if (globals != nullptr) inquiry.module_file.append(PyDict_GetItemString(globals, "__file__"));
  }
  return inquiry.look_up();
}

[[gnu::noinline]] Tag learn_type(Object* type) {
  const OwnWork work;
  Object* const method = find_in_type(type, "__call__");
  Object* const compiled = type_behind(method);
  if (compiled == nullptr) return tag_of_special_method(method);
  const char* const name = name_of_type(compiled);
  if (compiled == interpreter.bound_method_type || compiled == interpreter.instance_method_type ||
      equals(name, "functools.partial")) {
    return tag_for(Kind::kHoldsFirst);
  }
  if (is_plumbing_type(name)) return kUnrecorded;
  if (ends_with(name, "nb_bound_method")) return tag_for(Kind::kHoldsSecond);
  if (is_of_cython(name)) return tag_for(Kind::kCython);
  if (equals(name, "_cffi_backend._CDataBase")) return tag_for(Kind::kOfCffi);
  if (is_of_nanobind(name) || equals(name, "fortran")) return tag_for(Kind::kByOwnName);
  const bool may_have_name =
      member<long>(type, kTypeDictOffset) != 0 || find_in_type(type, "__name__") != nullptr;
  if (may_have_name && is_plain_attribute(type, "__name__")) return tag_for(Kind::kByName);
  return look_up_slot(Topic::kBuiltin, compiled, "__call__");
}

[[gnu::noinline]] Tag learn_class(Object* type) {
  const OwnWork work;
  Object* const initialiser = find_in_type(type, "__init__");
  Object* const compiled = type_behind(initialiser);
  if (compiled == nullptr) return tag_of_special_method(initialiser);
  if (base_of_type(compiled) != nullptr) return look_up_slot(Topic::kClass, compiled, "__init__");
  // That was object's. A compiled `__new__` is a built-in that is bound to its type.
  Object* const maker = find_in_type(type, "__new__");
  Object* const maker_type = maker != nullptr && type_of(maker) == interpreter.builtin_type
                                 ? member<Object*>(maker, 8)
                                 : nullptr;
  return maker_type != nullptr && has_type_flag(maker_type, TypeFlag::kType)
             ? look_up_slot(Topic::kClass, maker_type, "__new__")
             : kUnrecorded;
}

[[gnu::noinline]] Tag learn_object(Object* callable, Kind kind, Object* name, Object* owner) {
  const OwnWork work;
  if (!is_string(name)) {
    Object* const compiled = type_behind(find_in_type(type_of(callable), "__call__"));
    return compiled != nullptr ? look_up_slot(Topic::kBuiltin, compiled, "__call__") : kUnrecorded;
  }
  // A decorator in Cython has taken the name of a function that will show by itself.
  if (kind == Kind::kCython && is_program_function(attribute(callable, "__wrapped__")))
    return kUnrecorded;
  Inquiry inquiry(Topic::kBuiltin);
  name_object(callable, name, kind == Kind::kByOwnName, owner, inquiry);
  return inquiry.look_up();
}

[[gnu::noinline]] Tag learn_builtin(Object* callable, const MethodDefinition& definition,
                                    Object* owner) {
  const OwnWork work;
  Inquiry inquiry(Topic::kBuiltin);
  name_builtin(callable, definition, owner, inquiry);
  Tag tag = inquiry.look_up();
  if (tag.has(Tag::kKnown) && plan_holding(reinterpret_cast<std::uint64_t>(&definition)) != nullptr)
    tag.flags |= Tag::kIsLasting;
  return tag;
}

Tag tag_of_class(Object* type) {
  const std::uint64_t key = mix(kClassKey, type, name_of_type(type), base_of_type(type),
                                member<void*>(type, kTypeInit), member<void*>(type, kTypeNew));
  Tag tag = recall(key);
  if (!tag.has(Tag::kKnown)) tag = remember(key, learn_class(type));
  if (tag.has(Tag::kKnown) && tag.function == 0) unrecorded_classes.add(type);
  return tag;
}

Tag tag_of_type(Object* type) {
  const std::uint64_t key = mix(kTypeKey, type, name_of_type(type), member<void*>(type, kTypeCall));
  const Tag tag = recall(key);
  return tag.has(Tag::kKnown) ? tag : remember(key, learn_type(type));
}

Tag tag_of_named(Object* callable, Kind kind, Object* owner) {
  const bool is_cython = kind == Kind::kCython;
  const Reference name(
      kind == Kind::kByOwnName
          ? PyObject_GetAttr(callable, name_key)
          : PyObject_GenericGetAttr(callable, is_cython ? qualified_name_key : name_key));
  // A subclass of str could hash itself in Python.
  const bool is_plain = name != nullptr && type_of(name) == type_of(name_key);
  const std::uint64_t key =
      mix(kObjectKey, type_of(callable), is_cython ? member<Object*>(callable, 0) : callable,
          is_plain ? PyObject_Hash(name) : 0);
  const Tag tag = recall(key);
  return tag.has(Tag::kKnown) ? tag : remember(key, learn_object(callable, kind, name, owner));
}

[[gnu::noinline]] Tag learn_address(const void* address) {
  const OwnWork work;
  Inquiry inquiry(Topic::kBuiltin);
  inquiry.module.append("cffi");
  name_code_at(address, inquiry.name);
  return inquiry.look_up();
}

// A pointer to a function has no name. Its value follows its C type.
Tag tag_of_cffi_function(Object* callable) {
  const auto* const address = member<const void*>(callable, sizeof(Object*));
  const std::uint64_t key = mix(kObjectKey, member<Object*>(callable, 0), address);
  const Tag tag = recall(key);
  return tag.has(Tag::kKnown) ? tag : remember(key, learn_address(address));
}

}  // namespace

constinit UnrecordedClasses unrecorded_classes;
constinit LastingBuiltins lasting_builtins;

void prepare_compiled_names() {
  lasting_builtins.clear();  // The interpreter's library may have been loaded anew.
  name_key = PyUnicode_InternFromString("__name__");
  qualified_name_key = PyUnicode_InternFromString("__qualname__");
}

Object* plain_name_of(Object* object) {
  Object* const name = PyObject_GenericGetAttr(object, name_key);
  if (name == nullptr || type_of(name) == type_of(name_key)) return name;
  Py_DecRef(name);
  return nullptr;
}

Tag tag_of_object(Object* callable, Object* owner) {
  constexpr int kMostHolders = 8;  // A partial can be made to hold itself.
  for (int depth = 0; depth < kMostHolders; depth++) {
    if (!is_callable(callable)) break;
    if (has_type_flag(callable, TypeFlag::kType)) return tag_of_class(callable);
    const Tag tag = type_of(callable) == interpreter.bound_method_type
                        ? tag_for(Kind::kHoldsFirst)
                        : tag_of_type(type_of(callable));
    const auto kind = static_cast<Kind>(tag.flags >> kKindShift);
    if (kind == Kind::kByType) return tag;
    if (kind == Kind::kOfCffi) return tag_of_cffi_function(callable);
    if (kind != Kind::kHoldsFirst && kind != Kind::kHoldsSecond)
      return tag_of_named(callable, kind, owner);
    callable = member<Object*>(callable, kind == Kind::kHoldsFirst ? 0 : sizeof(Object*));
    if (callable == nullptr || type_of(callable) == interpreter.function_type) break;
    if (const MethodDefinition* const definition = definition_of(callable))
      return tag_of_builtin(callable, *definition, owner);
  }
  return kUnrecorded;
}

// pybind11 frees and reuses definitions.
Tag tag_of_builtin(Object* callable, const MethodDefinition& definition, Object* owner) {
  std::uint64_t name_hash = 0;
  for (const char* letter = definition.name; *letter != '\0'; letter++)
    name_hash = name_hash * 33 + *letter;
  const std::uint64_t key = mix(kBuiltinKey, &definition, name_hash);
  Tag tag = recall(key);
  if (!tag.has(Tag::kKnown)) tag = remember(key, learn_builtin(callable, definition, owner));
  lasting_builtins.add(definition, tag);
  return tag;
}

bool is_plumbing_type(const char* name) {
  // The last three are wrapt's.
  static constexpr const char* kStarts[] = {"method-wrapper",
                                            "wrapper_descriptor",
                                            "classmethod_descriptor",
                                            "staticmethod",
                                            "weakref",
                                            "weakcallableproxy",
                                            "operator.",
                                            "types.",
                                            "functools._lru_cache_wrapper",
                                            "functools.KeyWrapper",
                                            "TaskStepMethWrapper",
                                            "TaskWakeupMethWrapper",
                                            "_asyncio.",
                                            "_wrappers.",
                                            "_FunctionWrapperBase",
                                            "CallableObjectProxy"};
  for (const char* const start : kStarts) {
    if (starts_with(name, start)) return true;
  }
  return false;
}

}  // namespace mixtrace::runtime::python
