// Tells which function of the trace a code object is, and asks the recorder once.
#pragma once

#include "python/bridge/api.h"

#pragma GCC visibility push(hidden)
namespace mixtrace::runtime::python {

// All that the bridge knows of a function. A code object carries its tag, as its address says
// nothing once it is freed, and a reference would keep it alive.
struct Tag {
  enum Flag : std::uint32_t {
    kKnown = 1 << 0,
    kNamed = 1 << 1,  // `function` holds. Most of a library never shows, and needs no name.
    kLibrary = 1 << 2,
    kCallsBuiltins = 1 << 3,  // It may call a built-in that is recorded.
    kHasStarCall = 1 << 4,    // Such as f(*arguments).
    kIsGenerator = 1 << 5,    // Or a coroutine.
    kIsBody = 1 << 6,         // Of a module or a class.
    kIsBuiltin = 1 << 7,
    kIsPlain = 1 << 8,          // No filter but -t applies to it.
    kHasWatchedSites = 1 << 9,  // In place of kCallsBuiltins, where call_sites.cpp sees them.
    kMayBeImport =
        1 << 10,  // It runs a library's module, and shows where the program imports that.
    // In place of kNamed: `function` holds, but each call may get the name of what it runs.
    kHasAliases = 1 << 11,
    kIsLasting = 1 << 12,  // A built-in whose definition is part of a module, and is never freed.
    kOneFreeVariable = 1 << 24,  // With kHasAliases, the top byte counts those of a closure.
  };
  std::uint32_t function = 0;  // 0 if its calls are not recorded.
  std::uint32_t flags = 0;

  bool has(Flag flag) const { return (flags & flag) != 0; }
};

inline constexpr Tag kUnrecorded{0, Tag::kKnown | Tag::kNamed};

// Of co_flags.
inline constexpr std::int64_t kOptimized = 0x1, kVarArgs = 0x4, kVarKeywords = 0x8;
inline constexpr std::int64_t kGeneratorFlags = 0x20 | 0x80 | 0x200;

// From 3.12 on: the frame that the thread is running, or null. 3.12 has it behind one more pointer.
inline void* current_frame() {
  constexpr std::size_t kFrameHolderIn312 = 56, kCurrentFrame = 72;
  void* const thread_state = PyThreadState_Get();
  return interpreter.minor_version == 12 ? *field<void**>(thread_state, kFrameHolderIn312)
                                         : field<void*>(thread_state, kCurrentFrame);
}

// From 3.14 on, the low bits of a frame's pointers are tags.
inline Object* object_in_frame(void* frame, std::size_t offset) {
  return reinterpret_cast<Object*>(field<std::uint64_t>(frame, offset) & ~std::uint64_t{3});
}

// Code that is running, or about to.
struct Activation {
  Object* code;
  void* frame;  // Null from 3.12 on, where it is the thread's current one.

  Object* globals() const;
  Object* builtins() const;
};

// Without kKnown if the code has not run yet.
[[gnu::always_inline]] inline Tag stored_tag(Object* code) {
  if (interpreter.code_extras == 0) {
    void* word = nullptr;
    PyUnstable_Code_GetExtra(code, interpreter.extra_index, &word);
    return __builtin_bit_cast(Tag, word);
  }
  const long* const extras =
      field<const long*>(code, interpreter.code_extras);  // A count, then words.
  const long index = interpreter.extra_index;
  return extras != nullptr && index < extras[0] ? __builtin_bit_cast(Tag, extras[1 + index])
                                                : Tag();
}

Tag learn_code(Activation activation);
Tag name_code(Activation activation, Tag tag);

inline Tag tag_of(Activation activation) {
  const Tag tag = stored_tag(activation.code);
  return tag.has(Tag::kKnown) ? tag : learn_code(activation);
}

// The caller of these must hold an OwnWork.
bool is_library_code(Object* code, Object* globals);
// Returns false if the recorder does not answer.
bool announce_start();
void announce_run(protocol::python::Topic topic, Object* file_or_module);

// Each trouble is told once.
void report_trouble(protocol::python::Trouble trouble);

}  // namespace mixtrace::runtime::python
#pragma GCC visibility pop
