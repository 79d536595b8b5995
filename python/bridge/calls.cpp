#include "python/bridge/calls.h"

#include "python/bridge/compiled.h"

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

const void* enter_builtin(Object* callable) {
  if (interpreter.awaits_program) return nullptr;
  const Tag tag = tag_of_compiled(callable);
  if (!may_open_optional_call(tag)) return nullptr;
  const void* const key = key_of(callable);
  open_call(tag, key);
  return key;
}

const void* enter_indirect_call(Object* callable, Object* owner) {
  const Frame* const caller = innermost_python_frame();
  if ((interpreter.hides_nested_calls && !is_program(caller)) || !is_traced_interpreter())
    return nullptr;
  const Tag tag = tag_of_compiled(callable, owner);
  const bool is_open_already = caller != nullptr && caller->info.function == tag.function;
  if (is_open_already || !may_open_optional_call(tag)) return nullptr;
  const void* const key = key_of(callable);
  open_call(tag, key);
  return key;
}

}  // namespace mixtrace::runtime::python
