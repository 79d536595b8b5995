#include "libmcount/intercepts/control_flow.h"

#include <linux/sched.h>
#include <ucontext.h>

#include "libmcount/call_stack.h"
#include "libmcount/modules.h"
#include "libmcount/saved_contexts.h"
#include "libmcount/threads.h"
#include "libmcount/ticks/timer.h"
#include "runtime/stack.h"

namespace mixtrace::runtime {
namespace {

void on_clone(const machine::EntryRegisters& registers) {
  const std::uint64_t flags = registers.argument(2);
  if ((flags & CLONE_VM) == 0 || (flags & CLONE_SETTLS) != 0) return;
  if ((flags & CLONE_VFORK) == 0) process.control->memory_sharers++;
  lend_thread((flags & CLONE_VFORK) != 0 ? Loan::kNextEvent : Loan::kForever,
              registers.stack_pointer());
}

void on_longjmp(const machine::EntryRegisters& registers) {
  const std::uint64_t target = machine::jump_target_stack_pointer(registers.argument(0));
  if (const ThreadAccess thread(target, VforkChild::kServed); thread) {
    note_jump(*thread, target);
    end_jumped_over_calls(*thread, target, static_cast<int>(registers.argument(1)));
  }
}

// Most are of calls that are not traced.
void on_return(machine::EntryRegisters& registers) {
  const Frame* const top = mixtrace_thread->top;
  if (top == nullptr || top->kind != FrameKind::kEntryOnly) return;
  if (const ThreadAccess thread(registers.stack_pointer(), VforkChild::kServed); thread)
    end_calls_at_return(*thread, registers);
}

void on_hop(std::uint64_t from, std::uint64_t context_address) {
  constexpr std::uint64_t kLargestStack = std::uint64_t{1} << 32;
  if (context_address == 0) return;
  auto& context = *reinterpret_cast<ucontext_t*>(context_address);
  HopTarget target{*machine::register_in(context, machine::kStackPointerNumber)};
  // Only makecontext needs uc_stack, so in other contexts it holds anything.
  const auto low = reinterpret_cast<std::uint64_t>(context.uc_stack.ss_sp);
  const std::uint64_t size = context.uc_stack.ss_size;
  if (size <= kLargestStack && target.stack_pointer - low <= size && low != 0) {
    target.low = low;
    target.high = low + size;
  }
  if (const ThreadAccess thread(from); thread) follow_hop_of_context(*thread, from, target);
}

}  // namespace

void run_intercept(protocol::Intercept intercept, machine::EntryRegisters& registers) {
  switch (intercept) {
    case protocol::Intercept::kNone:
    case protocol::Intercept::kLeadsToSwapContext:
      break;
    case protocol::Intercept::kModuleInit:
      update_modules(registers.return_address());
      break;
    case protocol::Intercept::kLoaderChange:
      follow_loader();
      break;
    case protocol::Intercept::kSaveContext:
      // The C library saves one in each new thread, which is no reason to attach that.
      if (mixtrace_thread->top != nullptr)
        note_saved_context(*mixtrace_thread, registers.argument(0), registers.stack_pointer());
      break;
    case protocol::Intercept::kLongjmp:
      on_longjmp(registers);
      break;
    case protocol::Intercept::kSetContext:
      on_hop(registers.stack_pointer(), registers.argument(0));
      break;
    case protocol::Intercept::kSwapContext:
      on_hop(registers.stack_pointer(), registers.argument(1));
      break;
    case protocol::Intercept::kVfork:
      lend_thread(Loan::kNextEvent, registers.stack_pointer());
      break;
    case protocol::Intercept::kSpawn:
      // Where the C library is hooked, the owner makes calls before the child exists.
      lend_thread(registers.stack_pointer(), registers.stack_pointer());
      break;
    case protocol::Intercept::kThrow:
      look_if_due(registers.stack_pointer());
      break;
    case protocol::Intercept::kReturn:
      on_return(registers);
      break;
    case protocol::Intercept::kClone:
      on_clone(registers);
      break;
  }
}

}  // namespace mixtrace::runtime
