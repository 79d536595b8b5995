// Catches the signals of a crash, out of the program's sight.
//
// Our handler stands in front of whatever the program has asked for, and sigaction and sigaltstack
// answer as if it were not there. That matters: libraries such as Open MPI install their own
// handler only where they find the default.
#include <sys/mman.h>

#include <csignal>

#include "libmcount/channel.h"
#include "libmcount/cycle_counter.h"
#include "libmcount/event_log.h"
#include "libmcount/filters.h"
#include "libmcount/listeners.h"
#include "libmcount/modules.h"
#include "libmcount/process.h"
#include "libmcount/safe_read.h"
#include "libmcount/sdt_probes.h"
#include "libmcount/threads.h"
#include "libmcount/ticks/tick_signal.h"

namespace mixtrace::runtime {
namespace {

using Handler = void (*)(int, siginfo_t*, void*);

constexpr int kCrashSignals[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP, SIGSYS};
// Handlers that ask for an alternate stack get this one too, so it is roomy.
constexpr std::size_t kSignalStackSize = std::size_t{256} << 10;
constexpr int kSecondsToReport = 30;
constexpr int kRestorerFlag = 0x04000000;  // The C library adds SA_RESTORER to every action.

// What the program believes to be installed. A null handler is SIG_DFL.
struct ProgramAction {
  std::atomic<Handler> handler;
  std::atomic<int> flags;
};
constinit ProgramAction program_actions[SIGSYS + 1] = {};
constinit bool watching = false;

// A fault that went to the program's handler, which may raise its signal anew to die of it.
struct Fault {
  int signal = 0, code = 0;
  void* address = nullptr;
};
constinit thread_local Fault handled_fault;
constinit thread_local void* our_signal_stack = nullptr;

bool is_crash_signal(int number) {
  for (const int signal : kCrashSignals) {
    if (signal == number) return true;
  }
  return false;
}

bool is_probe_signal(int number) { return probes_trap && number == SIGTRAP; }

void report_crash(const siginfo_t& info, const ucontext_t& context) {
  if (is_borrower() || !ensure_process()) return;
  if (Thread& thread = *mixtrace_thread; thread.latch == mixtrace_fork_page.epoch)
    disown_merged_calls(thread);
  protocol::Crash crash{.tid = current_tid(), .signal = info.si_signo, .code = info.si_code};
  if (info.si_code > 0) {
    crash.address = reinterpret_cast<std::uint64_t>(info.si_addr);
  } else if (info.si_pid == process.pid && handled_fault.signal == info.si_signo) {
    crash.code = handled_fault.code;
    crash.address = reinterpret_cast<std::uint64_t>(handled_fault.address);
  } else {
    crash.sender = info.si_pid;
  }
  crash.pc = machine::program_counter(context);
  machine::copy_dwarf_registers(context, crash.registers);

  Channel channel(protocol::RequestType::kCrash, process.settings.process);
  channel.set_timeout(kSecondsToReport);
  channel.send(crash);
  char done = 0;
  channel.receive(done);
}

// The signal arrives again as our handler returns, so a core dump shows the original state.
void die_on_return(const siginfo_t& info) {
  const std::uint64_t mask = std::uint64_t{1} << (info.si_signo - 1);
  system_call(SYS_rt_sigprocmask, SIG_BLOCK, &mask, nullptr, sizeof mask);
  const std::uint64_t default_action[4] = {};
  system_call(SYS_rt_sigaction, info.si_signo, default_action, nullptr, sizeof mask);
  // qemu-user would take a queued fault for one of its own.
  if (is_emulated() ||
      system_call(SYS_rt_tgsigqueueinfo, current_pid(), current_tid(), info.si_signo, &info) < 0) {
    system_call(SYS_tgkill, current_pid(), current_tid(), info.si_signo);
  }
}

void on_crash_signal(int number, siginfo_t* info, void* raw_context) {
  auto& context = *static_cast<ucontext_t*>(raw_context);
  if (handle_probe(*info, context) || recover_from_read(*info, context) ||
      recover_from_counter_fault(*info, context)) {
    return;
  }
  ProgramAction& action = program_actions[number];
  const Handler handler =
      (action.flags & SA_RESETHAND) != 0 ? action.handler.exchange(nullptr) : action.handler.load();
  // Only SIGTRAP comes here although it is ignored, and the kernel lets no real trap be ignored.
  const bool is_ignored =
      reinterpret_cast<std::uint64_t>(handler) == reinterpret_cast<std::uint64_t>(SIG_IGN);
  if (is_ignored && info->si_code <= 0) return;
  if (handler == nullptr || is_ignored) {
    report_crash(*info, context);
    die_on_return(*info);
    return;
  }
  if (info->si_code > 0) handled_fault = {number, info->si_code, info->si_addr};
  // The handler may look at the address, step over the instruction, or throw from it.
  const Displacement displacement(machine::program_counter(context));
  if (displacement) machine::set_program_counter(context, displacement.original());
  handler(number, info, raw_context);
  if (displacement) {
    machine::set_program_counter(context,
                                 displacement.relocated(machine::program_counter(context)));
  }
}

int change_action(SigactionFunction real, int number, const struct sigaction* wanted,
                  struct sigaction* previous) {
  const BlockedSignals blocked;
  ProgramAction& action = program_actions[number];
  const Handler old_handler = action.handler;
  const int old_flags = action.flags;
  struct sigaction ours {};
  if (wanted != nullptr) {
    ours = *wanted;
    if (wanted->sa_handler != SIG_IGN || is_probe_signal(number)) {
      action.flags = wanted->sa_flags | kRestorerFlag;
      action.handler = wanted->sa_sigaction;
      ours.sa_sigaction = on_crash_signal;
      ours.sa_flags = static_cast<int>(ours.sa_flags & ~SA_RESETHAND) | SA_SIGINFO;
      if (action.handler == nullptr) ours.sa_flags |= SA_ONSTACK;
      if (is_probe_signal(number)) ours.sa_flags |= SA_NODEFER;
    }
  }
  const int result = real(number, wanted != nullptr ? &ours : nullptr, previous);
  if (result == 0 && previous != nullptr && previous->sa_sigaction == on_crash_signal) {
    previous->sa_sigaction = old_handler;
    previous->sa_flags = old_flags;
    if ((old_flags & kRestorerFlag) == 0) previous->sa_restorer = nullptr;
  }
  return result;
}

void install_signal_stack() {
  const stack_t stack{.ss_sp = our_signal_stack, .ss_flags = 0, .ss_size = kSignalStackSize};
  system_call(SYS_sigaltstack, &stack, nullptr);
}

void watch_crash_signals(std::uint64_t sigaction_body) {
  if (watching) return;
  watching = true;
  prepare_for_probes();
  // The C library's own code, which needs no initialising, adds the restorer that we would lack.
  const auto real = reinterpret_cast<SigactionFunction>(sigaction_body);
  install_tick_handler(real);
  for (const int number : kCrashSignals) {
    struct sigaction current {};
    if (real(number, nullptr, &current) != 0 ||
        (current.sa_handler == SIG_IGN && !is_probe_signal(number)))
      continue;
    change_action(real, number, &current, nullptr);
    program_actions[number].flags = current.sa_flags;
  }
  install_signal_triggers(sigaction_body);
}

// So that a stack overflow in the calling thread can be reported.
void provide_signal_stack(Thread& thread) {
  if (!watching) return;
  if (thread.signal_stack == nullptr) {
    auto* guard = static_cast<char*>(map_private(machine::kLargestPageSize + kSignalStackSize));
    if (guard == nullptr) return;
    system_call(SYS_mprotect, guard, machine::kLargestPageSize, PROT_NONE);
    thread.signal_stack = guard + machine::kLargestPageSize;
  }
  our_signal_stack = thread.signal_stack;
  stack_t current{};
  system_call(SYS_sigaltstack, nullptr, &current);
  if ((current.ss_flags & SS_DISABLE) != 0) return install_signal_stack();
  if (current.ss_sp != our_signal_stack) keep_ticks_off_signal_stacks();
}

MIXTRACE_LISTENER(.thread_started = provide_signal_stack,
                  .sigaction_replaced = watch_crash_signals);

}  // namespace

extern "C" int mixtrace_sigaction(int number, const struct sigaction* wanted,
                                  struct sigaction* previous, const protocol::Site& site) {
  const auto real = reinterpret_cast<SigactionFunction>(site.body);
  // A child of vfork has actions of its own, but shares our record of them.
  if (!watching || is_borrower()) return real(number, wanted, previous);
  if (process.takes_ticks && number == protocol::kTickSignal)
    return change_tick_action(real, wanted, previous);
  struct sigaction asked {};  // `wanted` may be `previous`.
  if (wanted != nullptr) asked = *wanted;
  note_signal_action(number, asked);
  struct sigaction given = asked;
  if (probes_trap) leave_traps_unblocked(given.sa_mask);
  if (process.takes_ticks) let_ticks_into_handler(given);
  const struct sigaction* const action = wanted != nullptr ? &given : nullptr;
  const int result = is_crash_signal(number) ? change_action(real, number, action, previous)
                                             : real(number, action, previous);
  if (result == 0 && process.takes_ticks)
    note_handler_mask(number, wanted != nullptr ? &asked : nullptr, previous);
  return result;
}

extern "C" int mixtrace_sigaltstack(const stack_t* wanted, stack_t* previous,
                                    const protocol::Site& site) {
  if (wanted != nullptr) keep_ticks_off_signal_stacks();
  const int result =
      reinterpret_cast<int (*)(const stack_t*, stack_t*)>(site.body)(wanted, previous);
  if (result != 0 || our_signal_stack == nullptr) return result;
  if (previous != nullptr && previous->ss_sp == our_signal_stack) {
    *previous = {.ss_sp = nullptr, .ss_flags = SS_DISABLE, .ss_size = 0};
  }
  stack_t current{};
  system_call(SYS_sigaltstack, nullptr, &current);
  if ((current.ss_flags & SS_DISABLE) != 0) install_signal_stack();
  return result;
}

}  // namespace mixtrace::runtime
