// The slow paths of the hook.
#include "libmcount/call_stack.h"
#include "libmcount/capture.h"
#include "libmcount/frame_chain.h"
#include "libmcount/intercepts/control_flow.h"
#include "libmcount/resting.h"
#include "libmcount/threads.h"

namespace mixtrace::runtime {
namespace {

void finish_returning_call(Frame& frame, const machine::EntryRegisters* result = nullptr) {
  if (const ThreadAccess thread(frame.guard, VforkChild::kServed); thread) {
    if ((*thread).is_vfork_child && !is_open(frame, (*thread).top)) return;  // It is the parent's.
    if (result != nullptr && end_call_with_values(*thread, frame, *result)) return;
    end_returning_call(*thread, frame, result);
  } else if (!is_borrower()) {
    leave_to_owner(frame);
  }
}

// A function that was reached by tail calls from hooked ones would see the hook as its caller.
// Those callers have nothing left to do, so they end here.
void uncover_real_caller(machine::EntryRegisters& registers) {
  while (returns_to_hook(registers.return_address())) {
    Frame& frame = frame_returned_to(registers.return_address(), registers.anchor());
    registers.return_address() = frame.return_address;
    registers.anchor() = frame.anchor;
    finish_returning_call(frame);
  }
}

Frame* record_entry(machine::EntryRegisters& registers, const protocol::Site& site) {
  const ThreadAccess thread(registers.stack_pointer(), VforkChild::kServed);
  if (!thread) {
    count_refused_entry();
    return nullptr;
  }
  if (Frame* const frame = begin_call_with_values(*thread, site, registers)) return frame;
  let_doze_if_due(site);
  const bool entry_only = (site.info.flags & SiteInfo::kEntryOnly) != 0;
  Frame* frame =
      begin_call(*thread, {.info = site.info,
                           .kind = entry_only ? FrameKind::kEntryOnly : FrameKind::kReturning,
                           .stack_pointer = registers.stack_pointer(),
                           .return_address = registers.return_address(),
                           .anchor = registers.anchor(),
                           .body = site.body,
                           .registers = &registers});
  return entry_only ? nullptr : frame;
}

}  // namespace

// Both come back in two registers.
struct EntryVerdict {
  Frame* frame;  // Null: jump to the body, and do not intercept its return.
  std::uint64_t body;
};

struct ExitVerdict {
  std::uint64_t resume;  // 0: return to the caller.
  void* exception;
};

extern "C" EntryVerdict mixtrace_enter(machine::EntryRegisters& registers,
                                       const protocol::Site& site) {
  if ((site.info.flags & SiteInfo::kEntryOnly) != 0) uncover_real_caller(registers);
  Frame* frame = nullptr;
  // While an exception is noted, the only calls are those of the unwinder.
  if (site.info.function != 0 && unwinding.exception == nullptr) {
    frame = record_entry(registers, site);
  }
  if (site.info.intercept != protocol::Intercept::kNone)
    run_intercept(site.info.intercept, registers);
  return {frame, site.body};
}

extern "C" ExitVerdict mixtrace_leave(Frame& frame, const machine::EntryRegisters& registers) {
  ExitVerdict verdict{};
  // Hooked functions of the unwinder itself return before it lands in the hook that it unwinds.
  if (unwinding.exception != nullptr &&
      (frame.guard < unwinding.unwinder_low || frame.guard > unwinding.unwinder_high)) {
    verdict = {unwinding.resume, unwinding.exception};
    unwinding.exception = nullptr;
  }
  finish_returning_call(frame, verdict.exception == nullptr ? &registers : nullptr);
  return verdict;
}

}  // namespace mixtrace::runtime
