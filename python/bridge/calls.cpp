#include "python/bridge/calls.h"

namespace mixtrace::runtime::python {

void open_filtered_call(Thread& thread, Tag tag, const void* key, std::uint64_t stack_pointer,
                        const Bytes* values) {
  Frame* const frame =
      begin_call(thread, {.info = site_of(tag),
                          .kind = FrameKind::kReported,
                          .stack_pointer = stack_pointer,
                          .return_address = 0,
                          .anchor = 0,
                          .body = reinterpret_cast<std::uint64_t>(key),
                          .values = values,
                          .may_doze = machine::kHasQuietHooks && tag.has(Tag::kIsPlain)});
  if (frame != nullptr) frame->place = place_of_call(stack_pointer);
}

void log_timed_entry(Thread& thread, std::uint32_t function) {
  log_entry(thread, RecordKind::kEntry, function, read_clock());
}

void close_timed_call(const void* key) {
  const ThreadAccess access(reinterpret_cast<std::uint64_t>(__builtin_dwarf_cfa()));
  if (!access) return;
  Thread& thread = *access;
  Frame& frame = *thread.top;
  if (!has_key(&frame, key) || frame.restores_filter || thread.frameless_calls != 0 ||
      thread.is_paused || thread.held[-1].kind == RecordKind::kEstimatedEntry) {
    return end_reported_call(thread, reinterpret_cast<std::uint64_t>(key));
  }
  const Ticks now = read_clock();
  if (may_lack_resting_callers(thread, now, thread.min_duration)) [[unlikely]] {
    return end_reported_call(thread, reinterpret_cast<std::uint64_t>(key));
  }
  thread.top = frame.parent;
  order_for_signals();
  frame.kind = FrameKind::kReturning;
  log_exit(thread, RecordKind::kExit, now, thread.min_duration);
}

bool has_room_for_optional_call() {
  const ThreadAccess thread(reinterpret_cast<std::uint64_t>(__builtin_dwarf_cfa()));
  if (!thread) return false;
  if (spare_frame(*thread) != nullptr) return true;
  (*thread).ring->too_deep.fetch_add(1, std::memory_order_relaxed);
  return false;
}

bool is_open_optional_call(const void* key) {
  return has_key(innermost_python_frame(), key) && mixtrace_thread->frameless_calls == 0;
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
