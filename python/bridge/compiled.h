// Tells which function of the trace a callable without Python code is: a built-in, the constructor
// of a compiled class, or an object such as a ufunc or a function of Cython, numba or ctypes.
#pragma once

#include "python/bridge/functions.h"

#pragma GCC visibility push(hidden)
namespace mixtrace::runtime::python {

// The caller must hold an OwnWork.
void prepare_compiled_names();

// A new reference to its `__name__`, which must be a plain attribute. Null, perhaps with an error
// set, unless that is a str.
Object* plain_name_of(Object* object);

// For anything that is no built-in.
Tag tag_of_object(Object* callable, Object* owner);
Tag tag_of_builtin(Object* callable, const MethodDefinition& definition, Object* owner);

// Most classes that a program calls are its own or the standard library's, and are never recorded.
// This table turns the latest of them away in a few instructions.
class UnrecordedClasses {
 public:
  bool contains(Object* callable) const {
    return has_type_flag(callable, TypeFlag::kType) &&
           slots_[index_of(callable)].load(std::memory_order_relaxed) == fingerprint_of(callable);
  }
  void add(Object* type) {
    slots_[index_of(type)].store(fingerprint_of(type), std::memory_order_relaxed);
  }

 private:
  static constexpr std::size_t kSize = 256;

  static std::size_t index_of(Object* type) {
    return (reinterpret_cast<std::uint64_t>(type) >> 4) % kSize;
  }
  // Another class may get the address of one that has been freed.
  static std::uint64_t fingerprint_of(Object* type) {
    return reinterpret_cast<std::uint64_t>(type) +
           (reinterpret_cast<std::uint64_t>(name_of_type(type)) << 16) +
           (member<std::uint64_t>(type, kTypeInit) << 8) +
           (member<std::uint64_t>(type, kTypeNew) << 24);
  }

  std::atomic<std::uint64_t> slots_[kSize] = {};
};
extern constinit UnrecordedClasses unrecorded_classes;

// The same for the latest built-ins with Tag::kIsLasting that are plain or never recorded. A slot
// holds a function's id, and above it the bits of the definition's address that its index lacks.
class LastingBuiltins {
 public:
  // Without kKnown if it is not here.
  Tag find(const MethodDefinition& definition) const {
    const std::uint64_t slot = slots_[index_of(definition)].load(std::memory_order_relaxed);
    if (slot >> kFunctionBits != fingerprint_of(definition)) return {};
    return {static_cast<std::uint32_t>(slot % (1U << kFunctionBits)), kFlags};
  }
  void add(const MethodDefinition& definition, Tag tag) {
    const bool fits = tag.function == 0 ? tag.has(Tag::kIsLasting)
                                        : tag.flags == kFlags && tag.function >> kFunctionBits == 0;
    if (!fits) return;
    slots_[index_of(definition)].store(fingerprint_of(definition) << kFunctionBits | tag.function,
                                       std::memory_order_relaxed);
  }
  void clear() {
    for (auto& slot : slots_) {
      if (slot.load(std::memory_order_relaxed) != 0) slot = 0;
    }
  }

 private:
  static constexpr std::size_t kSize = 4096;
  static constexpr int kFunctionBits = 22;
  static constexpr std::uint32_t kFlags =
      Tag::kKnown | Tag::kNamed | Tag::kLibrary | Tag::kIsBuiltin | Tag::kIsPlain | Tag::kIsLasting;

  static std::uint64_t word_of(const MethodDefinition& definition) {
    return reinterpret_cast<std::uint64_t>(&definition) / alignof(MethodDefinition);
  }
  static std::size_t index_of(const MethodDefinition& definition) {
    return word_of(definition) % kSize;
  }
  static std::uint64_t fingerprint_of(const MethodDefinition& definition) {
    return word_of(definition) / kSize;
  }

  std::atomic<std::uint64_t> slots_[kSize] = {};
};
extern constinit LastingBuiltins lasting_builtins;

// Its `function` is 0 for what runs Python code, which shows by itself. `owner` is a class that is
// known to hold `callable`, or null. No exception may be pending.
[[gnu::always_inline]] inline Tag tag_of_compiled(Object* callable, Object* owner = nullptr) {
  if (type_of(callable) == interpreter.function_type) return kUnrecorded;
  const MethodDefinition* const definition = definition_of(callable);
  if (definition == nullptr)
    return unrecorded_classes.contains(callable) ? kUnrecorded : tag_of_object(callable, owner);
  const Tag tag = lasting_builtins.find(*definition);
  return tag.has(Tag::kKnown) ? tag : tag_of_builtin(callable, *definition, owner);
}

// False for what is not compiled, and for a built-in that is pruned or left out.
inline bool may_be_recorded(Object* callable) {
  const Tag tag = tag_of_compiled(callable);
  return tag.function != 0 || !tag.has(Tag::kKnown);
}

// What pairs a call's exit with its entry. Bound built-ins are temporary, but share a definition.
inline const void* key_of(Object* callable) {
  const MethodDefinition* const definition = definition_of(callable);
  return definition != nullptr ? static_cast<const void*>(definition) : callable;
}

// Whether the objects of the compiled type with this name only pass their calls on, or do next to
// nothing.
bool is_plumbing_type(const char* name);

}  // namespace mixtrace::runtime::python
#pragma GCC visibility pop
