// A call that goes unrecorded is a tail call, so that it takes no more of the C stack. The slots
// stay replaced when the interpreter ends, and are found so if it starts again.
#include "python/bridge/type_slots.h"

#include <utility>

#include "python/bridge/calls.h"
#include "python/bridge/compiled.h"

namespace mixtrace::runtime::python {
namespace {

using Ternary = Object*(Object*, Object*, Object*);
using Setter = int(Object* descriptor, Object* self, Object* value);
using Vectorcall = Object*(Object*, Object* const* arguments, std::size_t count, Object* keywords);

constexpr std::size_t kMethodVectorcall = 24;

constinit Ternary* real_get_property = nullptr;
constinit Setter* real_set_property = nullptr;
constinit Ternary* real_bind_method = nullptr;
constinit Vectorcall* real_call_method = nullptr;

bool records_library_calls() {
  return interpreter.policy.library_calls != protocol::python::LibraryCalls::kNone;
}

template <typename Function, typename... Arguments>
[[gnu::always_inline]] inline auto run_call(const void* key, Function* real,
                                            Arguments... arguments) {
  if (key == nullptr) return real(arguments...);
  const auto result = real(arguments...);
  leave_builtin(key);
  return result;
}

const void* enter_accessor(Object* accessor, Object* self) {
  if (accessor == nullptr || type_of(accessor) == interpreter.function_type || self == nullptr ||
      self == interpreter.none) {
    return nullptr;
  }
  return enter_indirect_call(accessor, has_type_flag(self, TypeFlag::kType) ? self : type_of(self));
}

Object* get_property(Object* property, Object* self, Object* type) {
  return run_call(enter_accessor(member<Object*>(property, 0), self), real_get_property, property,
                  self, type);
}

int set_property(Object* property, Object* self, Object* value) {
  Object* const setter = value != nullptr ? member<Object*>(property, sizeof(void*)) : nullptr;
  return run_call(enter_accessor(setter, self), real_set_property, property, self, value);
}

Object* call_method(Object* method, Object* const* arguments, std::size_t count, Object* keywords) {
  return run_call(enter_indirect_call(member<Object*>(method, 0)), real_call_method, method,
                  arguments, count, keywords);
}

Object* bind_method(Object* unbound, Object* self, Object* type) {
  Object* const method = real_bind_method(unbound, self, type);
  if (method != nullptr && type_of(method) == interpreter.bound_method_type)
    watch_bound_method(method);
  return method;
}

// A subtype inherits its slot or calls its base's, so the object's type cannot tell which function
// was replaced. Each of those gets a replacement of its own.
constexpr std::size_t kMostCallSlots = 256;
constinit Ternary* real_calls[kMostCallSlots] = {};

[[gnu::noinline]] Object* call_object(Object* callable, Object* arguments, Object* keywords,
                                      Ternary* real) {
  if (unrecorded_classes.contains(callable)) return real(callable, arguments, keywords);
  return run_call(enter_indirect_call(callable), real, callable, arguments, keywords);
}

template <std::size_t kIndex>
Object* call_slot(Object* callable, Object* arguments, Object* keywords) {
  return call_object(callable, arguments, keywords, real_calls[kIndex]);
}

template <std::size_t... kIndexes>
Ternary* replacement_at(std::size_t index, std::index_sequence<kIndexes...> /*all*/) {
  static constexpr Ternary* kReplacements[] = {call_slot<kIndexes>...};
  return kReplacements[index];
}

// These versions have the global lock.
void watch_calls_of(Object* type) {
  Ternary*& slot = member<Ternary*>(type, kTypeCall);
  for (std::size_t index = 0; index < kMostCallSlots; index++) {
    Ternary* const replacement = replacement_at(index, std::make_index_sequence<kMostCallSlots>());
    if (real_calls[index] == nullptr) real_calls[index] = slot;
    if (real_calls[index] == slot) slot = replacement;
    if (slot == replacement) return;
  }
}

template <typename Function>
void replace_slot(Object* type, std::size_t offset, Function* replacement, Function*& real) {
  Function*& slot = member<Function*>(type, offset);
  if (slot != replacement) real = std::exchange(slot, replacement);
}

}  // namespace

void watch_builtin_types() {
  if (!records_library_calls()) return;
  const Reference sample(PyMethod_New(interpreter.none, interpreter.none));
  if (sample == nullptr) return;
  real_call_method = member<Vectorcall*>(sample, kMethodVectorcall);
  replace_slot(interpreter.property_type, kTypeDescrGet, get_property, real_get_property);
  replace_slot(interpreter.property_type, kTypeDescrSet, set_property, real_set_property);
  replace_slot(interpreter.instance_method_type, kTypeDescrGet, bind_method, real_bind_method);
  if (interpreter.minor_version <= 10) watch_calls_of(type_of(interpreter.property_type));
}

void watch_new_type(Object* type) {
  constexpr std::uint64_t kHasVectorcall = 1 << 11;  // A way round the slot.
  if (interpreter.minor_version > 10 || !records_library_calls() ||
      member<void*>(type, kTypeCall) == nullptr || is_plumbing_type(name_of_type(type))) {
    return;
  }
  watch_calls_of(type);
  member<std::uint64_t>(type, kTypeFlags) &= ~kHasVectorcall;
}

void watch_bound_method(Object* method) {
  Vectorcall*& call = member<Vectorcall*>(method, kMethodVectorcall);
  if (call == real_call_method) call = call_method;
}

}  // namespace mixtrace::runtime::python
