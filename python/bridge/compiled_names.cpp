// A function of pybind11 does not know its class, one that serves a property has no name at all,
// and a ufunc may not know its module. So those are searched for where they are held.
#include "python/bridge/compiled_names.h"

#include <dlfcn.h>

// In libdl before glibc 2.34, which every interpreter has loaded.
#pragma weak dladdr

namespace mixtrace::runtime::python {
namespace {

// Returns the first key for whose entry `test` holds, or null. `dict` may be null.
template <typename Test>
Object* find_key(Object* dict, Test test) {
  Object *key = nullptr, *value = nullptr;
  for (long position = 0; dict != nullptr && PyDict_Next(dict, &position, &key, &value) != 0;) {
    if (test(key, value)) return key;
  }
  return nullptr;
}

// Whether an entry in a class is `callable`, or a method or a property that is made of it.
bool leads_to(Object* entry, Object* callable) {
  if (entry == nullptr || entry == callable) return entry == callable;
  if (is_instance(entry, interpreter.property_type)) {
    return leads_to(member<Object*>(entry, 0), callable) ||
           leads_to(member<Object*>(entry, sizeof(Object*)), callable);
  }
  const bool is_holder = type_of(entry) == interpreter.instance_method_type ||
                         equals(name_of_type(type_of(entry)), "staticmethod");
  return is_holder && member<Object*>(entry, 0) == callable;
}

bool name_in_class(Object* type, Object* callable, Inquiry& inquiry) {
  Object* const key = find_key(member<Object*>(type, kTypeDict),
                               [&](Object*, Object* entry) { return leads_to(entry, callable); });
  if (key == nullptr) return false;
  name_member_of(type, inquiry);
  inquiry.name.append(key);
  return true;
}

bool name_in_bases(Object* type, Object* callable, Inquiry& inquiry) {
  for (Object* const base : items_of(type != nullptr ? member<Object*>(type, kTypeMro) : nullptr)) {
    if (name_in_class(base, callable, inquiry)) return true;
  }
  return false;
}

// Among the classes in `dict`, and those nested in them.
bool name_in_classes(Object* dict, Object* callable, Inquiry& inquiry, int levels = 3) {
  return levels > 0 && find_key(dict, [&](Object*, Object* entry) {
                         return has_type_flag(entry, TypeFlag::kType) &&
                                (name_in_class(entry, callable, inquiry) ||
                                 name_in_classes(member<Object*>(entry, kTypeDict), callable,
                                                 inquiry, levels - 1));
                       }) != nullptr;
}

bool holds(Object* module, const char* name, Object* callable) {
  Object* const globals = dict_of_module(module);
  return globals != nullptr && PyDict_GetItemString(globals, name) == callable;
}

// For a callable that has given its module and a bare name.
void add_class_if_method(Object* callable, Inquiry& inquiry) {
  Object* const module = find_module(inquiry.module.bytes);
  if (!holds(module, inquiry.name.bytes, callable))
    name_in_classes(dict_of_module(module), callable, inquiry);
}

// The module of its type, or else the first to have it. An import that ends moves its module to the
// end of the table, so the one that defines it comes before those that have imported it.
void find_module_of(Object* callable, Inquiry& inquiry) {
  inquiry.module.append(attribute(type_of(callable), "__module__"));
  if (holds(find_module(inquiry.module.bytes), inquiry.name.bytes, callable)) return;
  const Reference name(PyUnicode_InternFromString(inquiry.name.bytes));
  Object* const modules = PySys_GetObject("modules");
  if (name == nullptr || modules == nullptr) return;
  const Reference copy(PyObject_CallMethod(modules, "copy", nullptr));  // Other threads may import.
  Object* const holder = find_key(copy, [&](Object* key, Object* module) {
    Object* const globals = dict_of_module(module);
    return globals != nullptr && PyDict_GetItem(globals, name) == callable &&
           !equals(key, "__main__");
  });
  if (holder != nullptr || equals(inquiry.module.bytes, "builtins")) inquiry.module.clear();
  inquiry.module.append(holder);
}

// The class that defines a method, so that it has one name for all subclasses.
Object* owner_of_method(Object* callable, const MethodDefinition& definition) {
  if (type_of(callable) == interpreter.descriptor_type) return member<Object*>(callable, 0);
  Object* const self = member<Object*>(callable, 8);
  if (self == nullptr || type_of(self) == interpreter.module_type) return nullptr;
  Object* const type = has_type_flag(self, TypeFlag::kType) ? self : type_of(self);
  Object* owner = nullptr;
  for (Object* base = type; base != nullptr; base = base_of_type(base)) {
    for (const auto* method = member<const MethodDefinition*>(base, kTypeMethods);
         method != nullptr && method->name != nullptr; method++) {
      if (method == &definition) owner = base;
    }
  }
  return owner != nullptr ? owner : type;
}

}  // namespace

void name_builtin(Object* callable, const MethodDefinition& definition, Object* owner,
                  Inquiry& inquiry) {
  if (name_in_bases(owner, callable, inquiry)) return;
  if (type_of(callable) != interpreter.descriptor_type)
    inquiry.module.append(member<Object*>(callable, 16));  // __module__
  if (inquiry.module.size > 0) {
    inquiry.name.append(definition.name);
    Object* const self = member<Object*>(callable, 8);
    if (self != nullptr && type_of(self) != interpreter.module_type)
      add_class_if_method(callable, inquiry);
    return;
  }
  if (Object* const type = owner_of_method(callable, definition)) {
    const char* short_name = name_of_type(type);
    for (const char* letter = short_name; *letter != '\0'; letter++) {
      if (*letter == '.') short_name = letter + 1;
    }
    inquiry.name.append(short_name);
    inquiry.name.append(".");
  }
  inquiry.name.append(definition.name);
}

void name_object(Object* callable, Object* name, bool has_own_look_up, Object* owner,
                 Inquiry& inquiry) {
  if (name_in_bases(owner, callable, inquiry)) return;
  const auto read = [&](const char* which, Text& text) {
    text.append(has_own_look_up ? attribute(callable, which) : plain_attribute(callable, which));
  };
  read("__module__", inquiry.module);
  read("__qualname__", inquiry.name);
  const bool is_qualified = inquiry.name.size > 0;
  if (!is_qualified) {
    constexpr char kPrefixOfF2py[] = "function ";
    Text plain;
    plain.append(name);
    inquiry.name.append(plain.bytes +
                        (starts_with(plain.bytes, kPrefixOfF2py) ? sizeof kPrefixOfF2py - 1 : 0));
  }
  if (inquiry.name.size == 0) inquiry.name.append("<unnamed>");
  if (inquiry.module.size == 0) return find_module_of(callable, inquiry);
  if (!is_qualified) add_class_if_method(callable, inquiry);
}

void name_code_at(const void* address, Text& name) {
  Dl_info info{};
  if (&dladdr == nullptr || dladdr(address, &info) == 0) return name.append("<callback>");
  if (info.dli_sname != nullptr && info.dli_saddr == address) return name.append(info.dli_sname);
  const char* file = info.dli_fname;
  for (const char* letter = file; *letter != '\0'; letter++) {
    if (*letter == '/') file = letter + 1;
  }
  char digits[2 * sizeof address + 1] = {};
  char* first = digits + sizeof digits - 1;
  for (std::uint64_t rest = as_word(address) - as_word(info.dli_fbase); rest != 0; rest >>= 4)
    *--first = "0123456789abcdef"[rest & 15];
  for (const char* const piece : {"<", file, "+0x", static_cast<const char*>(first), ">"})
    name.append(piece);
}

void name_member_of(Object* type, Inquiry& inquiry) {
  inquiry.module.clear();
  inquiry.module.append(attribute(type, "__module__"));
  inquiry.name.clear();
  inquiry.name.append(attribute(type, "__qualname__"));
  inquiry.name.append(".");
}

bool is_plain_attribute(Object* type, const char* name) {
  Object* const entry = find_in_type(type, name);
  return entry == nullptr || member<void*>(type_of(entry), kTypeDescrGet) == nullptr ||
         (!has_type_flag(entry, TypeFlag::kHeap) && type_of(entry) != interpreter.property_type);
}

Reference plain_attribute(Object* object, const char* name) {
  const Reference key(PyUnicode_InternFromString(name));
  const bool is_plain =
      object != nullptr && key != nullptr && is_plain_attribute(type_of(object), name);
  return Reference(is_plain ? PyObject_GenericGetAttr(object, key) : nullptr);
}

}  // namespace mixtrace::runtime::python
