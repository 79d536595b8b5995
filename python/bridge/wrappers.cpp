// What a function wraps is its `__wrapped__`, which functools.wraps sets. Not every decorator does,
// and up to 3.10 a frame does not know its function. Then a wrapper is told by its shape: it takes
// *args and **kwargs, and its closure holds just one thing that it could pass them to.
//
// A decorator may also be a class. Then the wrapper is its `__call__`, and `self` has the name.
#include "python/bridge/wrappers.h"

#include "python/bridge/compiled.h"
#include "python/bridge/compiled_names.h"
#include "python/bridge/inquiry.h"

namespace mixtrace::runtime::python {
namespace {

using Cells = std::span<Object* const>;

bool is_function(Object* object) {
  return object != nullptr && type_of(object) == interpreter.function_type;
}

Object* code_of(Object* function) {
  return member<Object*>(function, interpreter.minor_version >= 10 ? 32 : 0);
}

Object* closure_of(Object* function) {
  return member<Object*>(function, interpreter.minor_version >= 10 ? 56 : 32);
}

Object* content_of(Object* cell) { return member<Object*>(cell, 0); }

// Null up to 3.10.
Object* function_of(Activation activation) {
  if (interpreter.minor_version <= 10) return nullptr;
  return interpreter.minor_version == 11 ? field<Object*>(activation.frame, 0)
                                         : object_in_frame(current_frame(), 16);
}

// Up to 3.10 they lie just before the frame's stack of values.
Cells cells_of(Activation activation, std::uint32_t count) {
  constexpr std::size_t kFrameValues = 64;
  if (Object* const function = function_of(activation)) return items_of(closure_of(function));
  return {field<Object**>(activation.frame, kFrameValues) - count, count};
}

bool takes_any_arguments(Object* code) {
  constexpr std::int64_t kBoth = kVarArgs | kVarKeywords;
  return (integer_attribute(code, "co_flags") & kBoth) == kBoth;
}

// Decorators also keep classes, lambdas, and helpers that they have defined beside the wrapper.
[[gnu::noinline]] bool may_be_wrapped(Object* object) {
  if (object == nullptr || has_type_flag(object, TypeFlag::kType)) return false;
  if (!is_function(object)) return is_callable(object);
  Text name;
  name.append(attribute(object, "__qualname__"));
  return !contains(name.bytes, "<") || takes_any_arguments(code_of(object));
}

// Borrowed from `function`, which may be null, or from the cells. Null if it wraps nothing.
Object* wrapped_by(Object* function, Object* code, Cells cells) {
  if (Object* const declared = attribute(function, "__wrapped__")) return declared;
  if (!takes_any_arguments(code)) return nullptr;
  Object* found = nullptr;
  for (Object* const cell : cells) {
    if (!may_be_wrapped(content_of(cell))) continue;
    if (found != nullptr) return nullptr;
    found = content_of(cell);
  }
  return found;
}

// The name that the decorator has given a wrapper is the public one, such as `numpy.sum`.
bool take_public_name(Object* wrapper, Inquiry& inquiry) {
  if (attribute(wrapper, "__wrapped__") == nullptr) return false;
  inquiry.name.append(attribute(wrapper, "__qualname__"));
  if (contains(inquiry.name.bytes, "<locals>")) {
    inquiry.name.clear();
    return false;
  }
  inquiry.module.append(attribute(wrapper, "__module__"));
  return true;
}

// The program's functions show by themselves, and must not count twice.
[[gnu::noinline]] Tag learn_wrapped(Activation wrapper, Cells cells) {
  constexpr int kMostDecorators = 16;
  const OwnWork work;
  Object* inner = wrapped_by(function_of(wrapper), wrapper.code, cells);
  for (int depth = 0; is_function(inner) && depth < kMostDecorators; depth++) {
    if (is_program_function(inner)) return kUnrecorded;
    Object* const next = wrapped_by(inner, code_of(inner), items_of(closure_of(inner)));
    if (next == nullptr) break;
    inner = next;
  }
  if (inner == nullptr) return kUnrecorded;
  const Tag compiled = tag_of_compiled(inner);
  if (!is_function(inner) && compiled.function == 0) return compiled;
  Inquiry inquiry(protocol::python::Topic::kBuiltin);
  if (take_public_name(function_of(wrapper), inquiry)) return inquiry.look_up();
  if (!is_function(inner)) return compiled;
  inquiry.module.append(PyDict_GetItemString(attribute(inner, "__globals__"), "__name__"));
  inquiry.name.append(attribute(inner, "__qualname__"));
  return inquiry.look_up();
}

// Of code that has just started. Null if it has none.
Object* first_argument(Activation activation) {
  const int minor = interpreter.minor_version;
  const std::size_t variables = minor >= 14 ? 80 : minor >= 11 ? 72 : minor == 10 ? 352 : 360;
  return object_in_frame(minor >= 12 ? current_frame() : activation.frame, variables);
}

[[gnu::noinline]] Tag learn_decorator_class(Object* type) {
  const OwnWork work;
  return {is_plain_attribute(type, "__name__") ? 1U : 0U, Tag::kKnown};
}

// A function that is the program's may run inside, and must not count twice. numba's never does.
[[gnu::noinline]] Tag learn_decorated_object(Object* self, Object* name) {
  const OwnWork work;
  Inquiry inquiry(protocol::python::Topic::kBuiltin);
  inquiry.module.append(attribute(type_of(self), "__module__"));
  const bool is_of_numba = starts_with(inquiry.module.bytes, "numba.");
  inquiry.module.clear();
  name_object(self, name, /*has_own_look_up=*/false, nullptr, inquiry);
  const Reference wrapped = plain_attribute(self, "__wrapped__");
  if (!is_of_numba && (wrapped == nullptr || is_program_function(wrapped)))
    inquiry.name.append(".__call__");
  return inquiry.look_up();
}

Tag tag_of_decorated_object(Object* self) {
  if (self == nullptr) return kUnrecorded;
  Object* const type = type_of(self);
  const std::uint64_t type_key = mix(kWrapperKey, type, name_of_type(type));
  Tag may_be_asked = recall(type_key);
  if (!may_be_asked.has(Tag::kKnown))
    may_be_asked = remember(type_key, learn_decorator_class(type));
  const Reference name(may_be_asked.function != 0 ? plain_name_of(self) : nullptr);
  if (name == nullptr) return kUnrecorded;
  const std::uint64_t key = mix(type_key, self, PyObject_Hash(name));
  const Tag tag = recall(key);
  return tag.has(Tag::kKnown) ? tag : remember(key, learn_decorated_object(self, name));
}

}  // namespace

std::uint32_t flags_for_wrapper(Activation activation) {
  constexpr std::size_t kMost = 255;
  Object* const code = activation.code;
  if (equals(attribute(code, "co_name"), "__call__")) {
    const bool has_named_self = (integer_attribute(code, "co_flags") & kGeneratorFlags) == 0 &&
                                integer_attribute(code, "co_argcount") > 0 &&
                                is_string(plain_attribute(first_argument(activation), "__name__"));
    if (has_named_self) return Tag::kHasAliases;
  }
  const std::size_t count = items_of(attribute(code, "co_freevars")).size();
  const bool is_wrapper =
      count > 0 && count <= kMost &&
      (takes_any_arguments(code) || attribute(function_of(activation), "__wrapped__") != nullptr);
  return is_wrapper ? Tag::kHasAliases | static_cast<std::uint32_t>(count) * Tag::kOneFreeVariable
                    : 0;
}

// The address of a function that has been freed may be another's, but hardly with the same parts.
Tag tag_of_wrapped(Activation wrapper, Tag own) {
  const std::uint32_t free_variables = own.flags / Tag::kOneFreeVariable;
  if (free_variables == 0) return tag_of_decorated_object(first_argument(wrapper));
  const Cells cells = cells_of(wrapper, free_variables);
  std::uint64_t key = mix(kWrapperKey, wrapper.code);
  for (Object* const cell : cells) {
    Object* const content = content_of(cell);
    if (content == nullptr || !is_callable(content)) continue;
    key = is_function(content) ? mix(key, content, code_of(content), closure_of(content))
                               : mix(key, content, type_of(content));
  }
  const Tag tag = recall(key);
  return tag.has(Tag::kKnown) ? tag : remember(key, learn_wrapped(wrapper, cells));
}

bool is_program_function(Object* callable) {
  return is_function(callable) &&
         !is_library_code(code_of(callable), attribute(callable, "__globals__"));
}

}  // namespace mixtrace::runtime::python
