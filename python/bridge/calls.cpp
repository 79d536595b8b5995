#include "python/bridge/calls.h"

namespace mixtrace::runtime::python {
namespace {

bool has_room_for_call() {
  if (const Frame* top = mixtrace_thread->top; top != nullptr && top->next != nullptr) return true;
  const ThreadAccess thread(reinterpret_cast<std::uint64_t>(__builtin_dwarf_cfa()));
  if (!thread) return false;
  if (spare_frame(*thread) != nullptr) return true;
  (*thread).ring->too_deep.fetch_add(1, std::memory_order_relaxed);
  return false;
}

}  // namespace

void open_filtered_call(Thread& thread, SiteInfo info, std::uint64_t key,
                        std::uint64_t stack_pointer) {
  begin_call(thread, {.info = info,
                      .kind = FrameKind::kReported,
                      .stack_pointer = stack_pointer,
                      .return_address = 0,
                      .anchor = 0,
                      .body = key});
}

void open_optional_call(Tag tag, const void* key) {
  if (tag.function != 0 && has_room_for_call()) open_call(tag, key);
}

void close_optional_call(const void* key) {
  if (has_key(innermost_python_frame(), key) && mixtrace_thread->frameless_calls == 0)
    close_call(key);
}

void enter_builtin(Object* callable) {
  if (const MethodDefinition* definition = definition_of(callable))
    open_optional_call(tag_of_builtin(callable, *definition), definition);
}

void leave_builtin(Object* callable) {
  if (const MethodDefinition* definition = definition_of(callable)) close_optional_call(definition);
}

}  // namespace mixtrace::runtime::python
