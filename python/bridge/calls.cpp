#include "python/bridge/calls.h"

namespace mixtrace::runtime::python {

void open_filtered_call(Thread& thread, Tag tag, const void* key, std::uint64_t stack_pointer,
                        const Bytes* values) {
  Frame* const frame = begin_call(thread, {.info = site_of(tag),
                                           .kind = FrameKind::kReported,
                                           .stack_pointer = stack_pointer,
                                           .return_address = 0,
                                           .anchor = 0,
                                           .body = reinterpret_cast<std::uint64_t>(key),
                                           .values = values});
  if (frame != nullptr) frame->place = place_of_call(stack_pointer);
}

bool may_open_optional_call(Tag tag) {
  if (tag.function == 0) return false;
  if (const Frame* top = mixtrace_thread->top; top != nullptr && top->next != nullptr) return true;
  const ThreadAccess thread(reinterpret_cast<std::uint64_t>(__builtin_dwarf_cfa()));
  if (!thread) return false;
  if (spare_frame(*thread) != nullptr) return true;
  (*thread).ring->too_deep.fetch_add(1, std::memory_order_relaxed);
  return false;
}

bool is_open_optional_call(const void* key) {
  return has_key(innermost_python_frame(), key) && mixtrace_thread->frameless_calls == 0;
}

bool enter_builtin(Object* callable) {
  const MethodDefinition* const definition = definition_of(callable);
  if (definition == nullptr) return false;
  const Tag tag = tag_of_builtin(callable, *definition);
  if (!may_open_optional_call(tag)) return false;
  open_call(tag, definition);
  return true;
}

void leave_builtin(Object* callable) {
  const MethodDefinition* const definition = definition_of(callable);
  if (definition != nullptr && is_open_optional_call(definition)) close_call(definition);
}

}  // namespace mixtrace::runtime::python
