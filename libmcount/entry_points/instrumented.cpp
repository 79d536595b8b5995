// What compilers call in an instrumented build.
#include "libmcount/call_stack.h"
#include "libmcount/labels.h"
#include "libmcount/threads.h"

using mixtrace::runtime::FrameKind;
using mixtrace::runtime::ThreadAccess;
using mixtrace::runtime::VforkChild;

// -finstrument-functions. Inlined functions report too, though they have no entry to patch.
MIXTRACE_EXPORT void __cyg_profile_func_enter(void* function, void* call_site) {
  const auto stack_pointer = reinterpret_cast<std::uint64_t>(__builtin_dwarf_cfa());
  const ThreadAccess thread(stack_pointer, VforkChild::kServed);
  if (!thread) return mixtrace::runtime::count_refused_entry();
  const auto address = reinterpret_cast<std::uint64_t>(function);
  const mixtrace::protocol::SiteInfo info = mixtrace::runtime::find_label(address);
  if (info.function == 0) return;
  begin_call(*thread, {.info = info,
                       .kind = FrameKind::kReported,
                       .stack_pointer = stack_pointer,
                       .return_address = reinterpret_cast<std::uint64_t>(call_site),
                       .anchor = 0,
                       .body = address});
}

MIXTRACE_EXPORT void __cyg_profile_func_exit(void* function, void* /*call_site*/) {
  const ThreadAccess thread(reinterpret_cast<std::uint64_t>(__builtin_dwarf_cfa()),
                            VforkChild::kServed);
  const auto address = reinterpret_cast<std::uint64_t>(function);
  if (!thread) return;
  // A function that is not recorded has opened nothing.
  if ((*thread).top->body == address || mixtrace::runtime::find_label(address).function != 0) {
    end_reported_call(*thread, address);
  }
}

// -pg. The C library's versions would start a profiling timer, whose SIGPROF kills exec'd children,
// and write a gmon.out without calls.
MIXTRACE_EXPORT void __monstartup(unsigned long /*low*/, unsigned long /*high*/) {}
MIXTRACE_EXPORT void monstartup(unsigned long /*low*/, unsigned long /*high*/) {}
MIXTRACE_EXPORT void moncontrol(int /*mode*/) {}
MIXTRACE_EXPORT void _mcleanup() {}
