// Where the runtime begins and ends: the loader calls these two functions.
#include <elf.h>

#include "libmcount/call_stack.h"
#include "libmcount/entry_points/rank_handover.h"
#include "libmcount/intercepts/environment.h"
#include "libmcount/modules.h"
#include "libmcount/process.h"
#include "libmcount/stack_walk.h"
#include "libmcount/threads.h"
#include "libmcount/ticks/tick_signal.h"

namespace mixtrace::runtime {
namespace {

constinit std::uint64_t first_stack_top = 0;

// Runs before every other constructor, the C library's included, so getenv is not ready.
[[gnu::constructor]] void start(int argc, char** argv, char** environment) {
  hand_over_if_rank(argc, argv, environment);
  first_stack_top = reinterpret_cast<std::uint64_t>(argv);
  if (!start_process(find_variable(protocol::kSocketVariable, environment))) return;

  process.vdso = auxiliary_value(AT_SYSINFO_EHDR, environment);
  page_size = auxiliary_value(AT_PAGESZ, environment);
  machine::learn_processor(auxiliary_value(AT_HWCAP, environment),
                           auxiliary_value(AT_HWCAP2, environment));
  prepare_for_forks();
  note_top_of_stack(first_stack_top);
  update_modules(0);
  hide_variables(environment);
  attach_thread();  // So that even a program that makes no hooked call has a signal stack.
  adopt_real_mask();
}

// After a return from main this runs near the top of the first stack, all of which is mapped.
[[gnu::destructor]] void stop() {
  constexpr std::uint64_t kNear = std::uint64_t{64} * 1024;
  const auto stack_pointer = reinterpret_cast<std::uint64_t>(__builtin_dwarf_cfa());
  if (first_stack_top - stack_pointer > kNear) return;
  const Frame* const top = mixtrace_thread->top;
  if (top == nullptr || top->kind != FrameKind::kEntryOnly) return;
  const ThreadAccess thread(stack_pointer);
  if (thread) end_returned_calls_at_exit(*thread, stack_pointer);
}

}  // namespace
}  // namespace mixtrace::runtime
