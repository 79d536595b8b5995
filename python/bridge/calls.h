// Puts Python calls into the thread's one chain of open calls, between the native ones, so that a
// trace shows a single stack for both languages.
//
// A Python function has no machine code to hook and no return address. The interpreter reports its
// entry and its exit instead (see event_sources.h). So its Frame is a kReported one, with
// SiteInfo::kInterpreted, and has a *key* by which the exit finds it: the address of the
// interpreter's frame, or what key_of() gives for compiled code.
//
// By default, a call of library code shows only where the program's own code makes it:
//
//   main.py: run() -> json.dumps() -> JSONEncoder.encode()
//   the trace: run > json.dumps       encode is a library's call of a library, and gets no frame
//
// The hook of a hot, short function dozes; see libmcount/resting.h. Its calls then cost little more
// than the instructions in this file, so the functions that run for every call are all inlined.
#pragma once

#include "libmcount/call_stack.h"
#include "libmcount/event_log.h"
#include "libmcount/frame_chain.h"
#include "libmcount/process.h"
#include "libmcount/resting.h"
#include "python/bridge/compiled.h"
#include "python/bridge/functions.h"
#include "python/bridge/imports.h"
#include "python/bridge/values.h"

#pragma GCC visibility push(hidden)
namespace mixtrace::runtime::python {

// Null if there is none. A signal handler leaves the open frames as it found them.
inline Frame* innermost_python_frame() {
  for (Frame* frame = mixtrace_thread->top; frame != nullptr; frame = frame->parent) {
    if (is_interpreted(*frame)) return frame;
  }
  return nullptr;
}

inline bool is_library(const Frame& frame) { return (frame.info.flags & SiteInfo::kLibrary) != 0; }

inline bool shows_only_for_program(Tag tag) {
  return tag.has(Tag::kLibrary) && interpreter.hides_nested_calls;
}

// A library call that is hidden has no frame, but is inside one that has or inside none at all.
inline bool is_program(const Frame* caller) {
  return caller != nullptr ? !is_library(*caller) : interpreter.policy.is_embedded;
}

// For code that shows_only_for_program().
inline bool is_run_for_program(Tag tag) {
  const Frame* const caller = innermost_python_frame();
  return is_program(caller) ||
         (tag.has(Tag::kMayBeImport) && caller != nullptr && is_importer(caller->info.function));
}

// From 3.12 on, the interpreter reports a call from some frames further in than it runs it.
inline std::uint64_t place_of_call(std::uint64_t stack_pointer) {
  constexpr std::uint64_t kReportingFrames = 384;
  return stack_pointer + (interpreter.minor_version >= 12 ? kReportingFrames : 0);
}

inline SiteInfo site_of(Tag tag) {
  const int kind = (tag.has(Tag::kLibrary) ? SiteInfo::kLibrary : 0) |
                   (tag.has(Tag::kIsBuiltin) ? SiteInfo::kBuiltin : 0);
  return {.function = tag.function,
          .flags = static_cast<std::uint8_t>(SiteInfo::kInterpreted | kind)};
}

void open_filtered_call(Thread& thread, Tag tag, const void* key, std::uint64_t stack_pointer,
                        const Bytes* values = nullptr);

void log_timed_entry(Thread& thread, std::uint32_t function);

[[gnu::always_inline]] inline void open_call(Tag tag, const void* key) {
  const auto stack_pointer = reinterpret_cast<std::uint64_t>(__builtin_dwarf_cfa());
  const ThreadAccess access(stack_pointer);
  if (!access) return count_refused_entry();
  Thread& thread = *access;
  const Frame& caller = *thread.top;
  Frame* const frame = caller.next;
  if (!tag.has(Tag::kIsPlain) || frame == nullptr || stack_pointer >= caller.guard ||
      thread.is_paused || --thread.until_sample < 0) {
    return open_filtered_call(thread, tag, key, stack_pointer);
  }
  // As the fast hooks do it.
  frame->return_address = 0;
  frame->anchor = anchor_of_interpreted_call(caller);
  frame->body = reinterpret_cast<std::uint64_t>(key);
  frame->guard = caller.guard;
  frame->info = site_of(tag);
  frame->kind = FrameKind::kReported;
  frame->place = place_of_call(stack_pointer);
  if (is_dozing(tag.function)) {
    hold_dozing_entry(thread, tag.function);
  } else {
    log_timed_entry(thread, tag.function);
  }
  order_for_signals();
  thread.top = frame;
}

inline bool has_key(const Frame* frame, const void* key) {
  return frame != nullptr && frame->body == reinterpret_cast<std::uint64_t>(key) &&
         frame->kind == FrameKind::kReported;
}

// Closes the innermost call with this key, if one is open.
void close_timed_call(const void* key);

// Returns false, having done nothing, unless the innermost call has this key and is dozing still.
// Then no look has met it, so it was short.
[[gnu::always_inline]] inline bool drop_dozing_call(const void* key) {
  const Thread& peeked = *mixtrace_thread;
  if (!has_key(peeked.top, key) || !is_dozing(peeked.top->info.function)) return false;
  const ThreadAccess access(reinterpret_cast<std::uint64_t>(__builtin_dwarf_cfa()));
  if (!access) return false;
  Thread& thread = *access;
  Frame& frame = *thread.top;
  if (!has_key(&frame, key) || frame.restores_filter || thread.frameless_calls != 0 ||
      thread.held[-1].time != protocol::kNotStamped) {
    return false;
  }
  thread.top = frame.parent;
  order_for_signals();
  frame.kind = FrameKind::kReturning;
  forget_held_call(thread);
  return true;
}

[[gnu::always_inline]] inline void close_call(const void* key) {
  if (!drop_dozing_call(key)) close_timed_call(key);
}

// The same two for Python code, which may have values. Without a function table none has.
[[gnu::always_inline]] inline void open_code(Tag tag, const void* key, Activation activation) {
  if (!tag.has(Tag::kIsPlain)) return open_call_with_values(tag, key, activation);
  open_call(tag, key);
}

[[gnu::always_inline]] inline void close_code(const void* key, Object* result) {
  if (drop_dozing_call(key)) return;
  if (process.functions != nullptr) return close_call_with_result(key, result);
  close_timed_call(key);
}

// For calls whose exit cannot tell whether their entry was recorded, and so counts only if it
// matches the innermost Python frame. Beyond the depth limit they leave no trace but a count.
bool has_room_for_optional_call();
inline bool may_open_optional_call(Tag tag) {
  if (tag.function == 0) return false;
  const Frame* const top = mixtrace_thread->top;
  return (top != nullptr && top->next != nullptr) || has_room_for_optional_call();
}
bool is_open_optional_call(const void* key);

// For a call that watched code makes. Returns its key, or null if `callable` is not compiled code
// or its call goes unrecorded.
[[gnu::always_inline]] inline const void* enter_builtin(Object* callable) {
  if (interpreter.awaits_program) return nullptr;
  const Tag tag = tag_of_compiled(callable);
  if (!may_open_optional_call(tag)) return nullptr;
  const void* const key = key_of(callable);
  open_call(tag, key);
  return key;
}
// The same for a call that any code may have made, and that enter_builtin() may have seen too.
// `owner` is the class that has `callable` as a property, or null.
const void* enter_indirect_call(Object* callable, Object* owner = nullptr);

[[gnu::always_inline]] inline void leave_builtin(const void* key) {
  if (!drop_dozing_call(key) && is_open_optional_call(key)) close_timed_call(key);
}

}  // namespace mixtrace::runtime::python
#pragma GCC visibility pop
