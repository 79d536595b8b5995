// Tells which function of the trace a code object or a built-in is, and asks the recorder once.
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
  };
  std::uint32_t function = 0;  // 0 if its calls are not recorded.
  std::uint32_t flags = 0;

  bool has(Flag flag) const { return (flags & flag) != 0; }
};

inline constexpr std::int64_t kGeneratorFlags = 0x20 | 0x80 | 0x200;  // Of co_flags.

// Code that is running, or about to.
struct Activation {
  Object* code;
  void* frame;  // Null from 3.12 on, where it is the thread's current one.

  Object* globals() const;
  Object* builtins() const;
};

// Without kKnown if the code has not run yet.
inline Tag stored_tag(Object* code) {
  void* word = nullptr;
  PyUnstable_Code_GetExtra(code, interpreter.extra_index, &word);
  return __builtin_bit_cast(Tag, word);
}

Tag learn_code(Activation activation);
Tag name_code(Activation activation, Tag tag);

inline Tag tag_of(Activation activation) {
  const Tag tag = stored_tag(activation.code);
  return tag.has(Tag::kKnown) ? tag : learn_code(activation);
}

Tag tag_of_builtin(Object* callable, const MethodDefinition& definition);
// False for what is not written in C, and for a built-in that is pruned or left out.
bool may_be_recorded(Object* callable);

// These take an OwnWork for granted. The first returns false if the recorder does not answer.
bool announce_start();
void announce_run(protocol::python::Topic topic, Object* file_or_module);

// Each trouble is told once.
void report_trouble(protocol::python::Trouble trouble);

}  // namespace mixtrace::runtime::python
#pragma GCC visibility pop
