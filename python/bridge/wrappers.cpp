// What a function wraps is its `__wrapped__`, which functools.wraps sets. Not every decorator does,
// and up to 3.10 a frame's function is not always found. Then a wrapper is told by its shape: it
// takes *args and **kwargs, and its closure holds just one thing that it could pass them to.
//
// A decorator may also be a class. Then the wrapper is its `__call__`, and `self` has the name.
#include "python/bridge/wrappers.h"

#include "libmcount/safe_read.h"
#include "python/bridge/compiled.h"
#include "python/bridge/compiled_names.h"
#include "python/bridge/inquiry.h"

namespace mixtrace::runtime::python {
namespace {

using Cells = std::span<Object* const>;

constexpr std::size_t kFrameValues = 64;  // Up to 3.10.

bool is_function(Object* object) {
  return object != nullptr && type_of(object) == interpreter.function_type;
}

Object* const& code_of(Object* function) {
  return member<Object*>(function, interpreter.minor_version >= 10 ? 32 : 0);
}

Object* const& closure_of(Object* function) {
  return member<Object*>(function, interpreter.minor_version >= 10 ? 56 : 32);
}

Object* content_of(Object* cell) { return member<Object*>(cell, 0); }

// From 3.11 on.
Object* running_function(Activation activation) {
  return interpreter.minor_version == 11 ? field<Object*>(activation.frame, 0)
                                         : object_in_frame(current_frame(), 16);
}

// Up to 3.10 they lie just before the frame's stack of values.
Cells cells_of(Activation activation, std::uint32_t count) {
  if (interpreter.minor_version > 10) return items_of(closure_of(running_function(activation)));
  return {field<Object**>(activation.frame, kFrameValues) - count, count};
}

// The word at `place`, or null if that cannot be read.
Object* peek(Object* const& place) {
  Object* word = nullptr;
  return read_safely(*mixtrace_thread, as_word(&place), &word, sizeof(Object*)) == sizeof(Object*)
             ? word
             : nullptr;
}

// Of code that has just started. Null if it has none.
Object* first_argument(Activation activation) {
  const int minor = interpreter.minor_version;
  const std::size_t variables = minor >= 14 ? 80 : minor >= 11 ? 72 : minor == 10 ? 352 : 360;
  return object_in_frame(minor >= 12 ? current_frame() : activation.frame, variables);
}

// Up to 3.10. `candidate` may point anywhere. A function that has been freed has no code.
bool is_function_of(Object* candidate, Activation activation, Cells cells) {
  constexpr std::size_t kType = 8, kFirstItem = 24;
  if (candidate == nullptr || peek(field<Object*>(candidate, kType)) != interpreter.function_type ||
      peek(code_of(candidate)) != activation.code) {
    return false;
  }
  Object* const closure = peek(closure_of(candidate));
  return closure != nullptr && peek(field<Object*>(closure, kFirstItem)) == cells[0];
}

// A method or a property of its first argument. Null if it is neither.
Object* find_among_members(Activation activation, Cells cells) {
  Object* const self =
      integer_attribute(activation.code, "co_argcount") > 0 ? first_argument(activation) : nullptr;
  if (self == nullptr) return nullptr;
  for (Object* const type : items_of(member<Object*>(type_of(self), kTypeMro))) {
    Object* const members = member<Object*>(type, kTypeDict);
    Object *key = nullptr, *entry = nullptr;
    for (long position = 0;
         members != nullptr && PyDict_Next(members, &position, &key, &entry) != 0;) {
      if (is_instance(entry, interpreter.property_type)) entry = member<Object*>(entry, 0);
      if (is_function(entry) && code_of(entry) == activation.code &&
          is_function_of(entry, activation, cells)) {
        return entry;
      }
    }
  }
  return nullptr;
}

// Up to 3.10 a frame does not know its function, but its caller usually has that on its stack of
// values. How much of that stack is in use is unknown, so any word there may be stale.
Object* function_of(Activation activation, Cells cells) {
  if (interpreter.minor_version > 10) return running_function(activation);
  constexpr std::size_t kFrameCaller = 24, kFrameCode = 32;
  if (void* const caller = field<void*>(activation.frame, kFrameCaller)) {
    const auto size = integer_attribute(field<Object*>(caller, kFrameCode), "co_stacksize");
    for (Object* const value : Cells(field<Object**>(caller, kFrameValues), size)) {
      if (is_function_of(value, activation, cells)) return value;
    }
  }
  return find_among_members(activation, cells);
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
  Object* const function = function_of(wrapper, cells);
  Object* inner = wrapped_by(function, wrapper.code, cells);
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
  if (take_public_name(function, inquiry)) return inquiry.look_up();
  if (!is_function(inner)) return compiled;
  inquiry.module.append(PyDict_GetItemString(attribute(inner, "__globals__"), "__name__"));
  inquiry.name.append(attribute(inner, "__qualname__"));
  return inquiry.look_up();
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
      (takes_any_arguments(code) ||
       attribute(function_of(activation, cells_of(activation, count)), "__wrapped__") != nullptr);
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

bool name_generated_method(Activation activation, Text& name) {
  Object* const code = activation.code;
  Text method;
  method.append(attribute(code, "co_name"));
  if (!starts_with(method.bytes, "__") || integer_attribute(code, "co_argcount") == 0) return false;
  Object* const self = first_argument(activation);
  for (Object* const type :
       items_of(self != nullptr ? member<Object*>(type_of(self), kTypeMro) : nullptr)) {
    Object* const members = member<Object*>(type, kTypeDict);
    Object* entry = members != nullptr ? PyDict_GetItemString(members, method.bytes) : nullptr;
    if (!is_function(entry)) continue;
    const Reference wrapped = attribute(entry, "__wrapped__");
    if (code_of(entry) != code && !(is_function(wrapped) && code_of(wrapped) == code)) continue;
    name.append(attribute(type, "__qualname__"));
    name.append(".");
    name.append(method.bytes);
    return true;
  }
  return false;
}

bool is_program_function(Object* callable) {
  return is_function(callable) &&
         !is_library_code(code_of(callable), attribute(callable, "__globals__"));
}

}  // namespace mixtrace::runtime::python
