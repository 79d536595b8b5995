#include "libmcount/ticks/tick_signal.h"

#include <cerrno>

#include "libmcount/bindings.h"
#include "libmcount/process.h"
#include "libmcount/safe_read.h"
#include "libmcount/threads.h"
#include "libmcount/ticks/timer.h"
#include "libmcount/values/sdt_probes.h"
#include "runtime/stack.h"

namespace mixtrace::runtime {
namespace {

using protocol::kTickSignal;
using protocol::SystemBinding;

constexpr std::uint64_t kTickBit = signal_bit(kTickSignal);

// Masks also change behind our back: when a handler starts or returns, and with setcontext. Nearly
// always the tick's signal is blocked as one of all signals. So it is taken to be blocked whenever
// this one is, which Linux never sends, unless the program has set the two apart.
constexpr std::uint64_t kTwinBit = signal_bit(SIGSTKFLT);

constinit thread_local TickMask tick_mask = TickMask::kAsOthers;

// A signal of the program's is pending while it believes it blocked. Until it unblocks the signal,
// that is really blocked, and the thread has no timer.
constinit thread_local bool has_yielded = false;

constinit struct sigaction program_action {};
constinit SigactionFunction real_sigaction = nullptr;
constinit std::atomic<std::uint64_t> handlers_blocking_ticks{0};  // A bit for each signal.

std::uint64_t as_program_sees(std::uint64_t mask) {
  const bool is_blocked =
      tick_mask == TickMask::kAsOthers ? (mask & kTwinBit) != 0 : tick_mask == TickMask::kBlocked;
  return is_blocked ? mask | kTickBit : mask & ~kTickBit;
}

void remember(std::uint64_t mask) {
  const bool is_blocked = (mask & kTickBit) != 0;
  tick_mask = is_blocked ? TickMask::kBlocked : TickMask::kOpen;
  if (is_blocked == ((mask & kTwinBit) != 0)) tick_mask = TickMask::kAsOthers;
}

// Returns the mask as it was.
std::uint64_t change_real_mask(int how, std::uint64_t mask) {
  std::uint64_t previous = 0;
  system_call(SYS_rt_sigprocmask, how, &mask, &previous, sizeof mask);
  return previous;
}

bool has_handler(const struct sigaction& action) {
  return action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN;
}

// Null unless the signal has made a timed system call fail.
const protocol::Wait* interrupted_wait(const ucontext_t& context) {
  const Thread& thread = *mixtrace_thread;
  if (thread.gate != mixtrace_fork_page.epoch) return nullptr;
  const protocol::Wait& wait = thread.ring->wait;
  return wait.since != 0 && machine::system_call_result(context) == -EINTR &&
                 machine::program_counter(context) ==
                     wait.program_counter + machine::kSystemCallSize
             ? &wait
             : nullptr;
}

// Some waits have a mask of their own, which goes to the kernel as the program gave it.
bool is_under_mask_of_wait(const ucontext_t& context) {
  const protocol::Wait* const wait = interrupted_wait(context);
  if (wait == nullptr) return false;
  const long number = machine::system_call_number(context, wait->overwritten);
  if (number == SYS_pselect6) {
    const auto* mask =
        reinterpret_cast<const void* const*>(machine::system_call_argument(context, 5));
    return mask != nullptr && *mask != nullptr;
  }
  return number == SYS_rt_sigsuspend ||
         (number == SYS_ppoll && machine::system_call_argument(context, 3) != 0) ||
         (number == SYS_epoll_pwait && machine::system_call_argument(context, 4) != 0);
}

// The signal would not have been delivered untraced, so the system call must not fail of it. Before
// Linux 5.10, and under emulation, a POSIX timer can fire inside one.
void undo_interruption(ucontext_t& context) {
  const protocol::Wait* const wait = interrupted_wait(context);
  if (wait == nullptr) return;
  std::uint64_t pending = 0;
  system_call(SYS_rt_sigpending, &pending, sizeof pending);
  const std::uint64_t blocked = is_under_mask_of_wait(context) ? 0 : context.uc_sigmask.__val[0];
  if ((pending & ~blocked & ~kTickBit) == 0)
    machine::repeat_system_call(context, wait->overwritten);
}

void leave_pending(const siginfo_t& info, ucontext_t& context) {
  has_yielded = true;
  context.uc_sigmask.__val[0] |= kTickBit;
  if (Thread& thread = *mixtrace_thread; thread.ring != nullptr && !is_borrower()) {
    stop_timer(thread);
    process.control->threads_without_ticks++;
    // A last tick would take the place of the program's signal.
    const timespec at_once{};
    system_call(SYS_rt_sigtimedwait, &kTickBit, nullptr, &at_once, sizeof kTickBit);
  }
  const int pid = current_pid();
  if (info.si_code == SI_TKILL) {
    system_call(SYS_rt_tgsigqueueinfo, pid, current_tid(), kTickSignal, &info);
  } else if (system_call(SYS_rt_sigqueueinfo, pid, kTickSignal, &info) < 0) {
    system_call(SYS_kill, pid, kTickSignal);  // Only the first thread may name another sender.
  }
}

void on_signal(int number, siginfo_t* info, void* raw_context) {
  auto& context = *static_cast<ucontext_t*>(raw_context);
  if (handle_tick(*info, context)) return undo_interruption(context);
  const std::uint64_t mask = context.uc_sigmask.__val[0];
  if ((as_program_sees(mask) & kTickBit) != 0 && !has_yielded && !is_under_mask_of_wait(context)) {
    leave_pending(*info, context);
    return undo_interruption(context);
  }
  const struct sigaction action = program_action;
  if (!has_handler(action)) return undo_interruption(context);
  if ((action.sa_flags & SA_RESETHAND) != 0) program_action.sa_handler = SIG_DFL;
  change_real_mask(SIG_SETMASK, mask | action.sa_mask.__val[0] |
                                    ((action.sa_flags & SA_NODEFER) != 0 ? 0 : kTickBit));
  action.sa_sigaction(number, info, raw_context);
}

// Returns what sigaction does.
int install_handler() {
  struct sigaction ours {};
  ours.sa_sigaction = on_signal;
  ours.sa_flags = SA_SIGINFO | SA_ONSTACK |
                  (has_handler(program_action) ? program_action.sa_flags & SA_RESTART : SA_RESTART);
  ours.sa_mask.__val[0] = BlockedSignals::kAllButFaults;
  return real_sigaction(kTickSignal, &ours, nullptr);
}

using MaskFunction = int(int, const sigset_t*, sigset_t*);

int change_mask(SystemBinding which, int how, const sigset_t* wanted, sigset_t* previous) {
  MaskFunction* const real = bound<MaskFunction*>(protocol::binding(which));
  const bool hides_ticks = process.takes_ticks && !is_borrower();
  const std::uint64_t asked = wanted != nullptr ? wanted->__val[0] : 0;
  if (how != SIG_UNBLOCK) note_blocked_signals(asked);
  sigset_t given{{asked}}, before{};
  if (probes_trap) leave_traps_unblocked(given);
  if (!hides_ticks) return real(how, wanted != nullptr ? &given : nullptr, previous);

  // A signal that this unblocks arrives before the call returns, so the new mask is noted first.
  const std::uint64_t old = as_program_sees(change_real_mask(SIG_BLOCK, 0));
  const bool changes = wanted != nullptr && how >= SIG_BLOCK && how <= SIG_SETMASK;
  std::uint64_t next = old;
  if (changes) next = how == SIG_SETMASK ? asked : (how == SIG_BLOCK ? old | asked : old & ~asked);
  remember(next);
  if (how != SIG_UNBLOCK && !has_yielded) given.__val[0] &= ~kTickBit;
  const int result = real(how, wanted != nullptr ? &given : nullptr, &before);
  if (result == 0 && previous != nullptr) previous->__val[0] = old;
  if (has_yielded && (next & kTickBit) == 0) {
    has_yielded = false;
    if (const ThreadAccess thread(0); thread) start_timer(*thread);
  }
  return result;
}

int on_pthread_sigmask(int how, const sigset_t* wanted, sigset_t* previous) {
  return change_mask(SystemBinding::kPthreadSigmask, how, wanted, previous);
}

int on_sigprocmask(int how, const sigset_t* wanted, sigset_t* previous) {
  return change_mask(SystemBinding::kSigprocmask, how, wanted, previous);
}

MIXTRACE_STAND_IN(protocol::binding(SystemBinding::kPthreadSigmask), on_pthread_sigmask);
MIXTRACE_STAND_IN(protocol::binding(SystemBinding::kSigprocmask), on_sigprocmask);

}  // namespace

void install_tick_handler(SigactionFunction real) {
  if (!process.settings.ticks.takes_samples) return;
  real_sigaction = real;
  // Where the C library is hooked, the next call attaches the thread, which must get its timer.
  process.takes_ticks = true;
  process.takes_ticks = real(kTickSignal, nullptr, &program_action) == 0 && install_handler() == 0;
}

int change_tick_action(SigactionFunction real, const struct sigaction* wanted,
                       struct sigaction* previous) {
  const BlockedSignals blocked;
  const struct sigaction old = program_action;
  if (wanted != nullptr) {
    program_action = *wanted;
    install_handler();
    // The C library adds these to every action.
    struct sigaction ours {};
    real(kTickSignal, nullptr, &ours);
    program_action.sa_flags |= ours.sa_flags & ~(SA_SIGINFO | SA_ONSTACK | SA_RESTART);
    program_action.sa_restorer = ours.sa_restorer;
  }
  if (previous != nullptr) *previous = old;
  return 0;
}

// On a signal stack of the program's own there may be no room for a second handler.
void let_ticks_into_handler(struct sigaction& action) {
  action.sa_mask.__val[0] &= ~kTickBit;
  if ((action.sa_flags & SA_ONSTACK) != 0) action.sa_mask.__val[0] |= kTickBit;
}

void note_handler_mask(int number, const struct sigaction* wanted, struct sigaction* previous) {
  const std::uint64_t bit = signal_bit(number);
  const bool was_blocking = (handlers_blocking_ticks & bit) != 0;
  if (wanted != nullptr && (wanted->sa_mask.__val[0] & kTickBit) != 0) {
    handlers_blocking_ticks |= bit;
  } else if (wanted != nullptr) {
    handlers_blocking_ticks &= ~bit;
  }
  if (previous == nullptr) return;
  previous->sa_mask.__val[0] =
      (previous->sa_mask.__val[0] & ~kTickBit) | (was_blocking ? kTickBit : 0);
}

TickMask own_tick_mask() { return tick_mask; }

void open_to_ticks(TickMask inherited) {
  if (!process.takes_ticks) return;
  tick_mask = inherited;
  const std::uint64_t mask = change_real_mask(SIG_BLOCK, 0);
  if ((mask & kTickBit) == 0) return;
  remember(mask);
  change_real_mask(SIG_UNBLOCK, kTickBit);
}

void open_first_thread_to_ticks() {
  if (!process.takes_ticks) return;
  remember(change_real_mask(SIG_BLOCK, 0));
  change_real_mask(SIG_UNBLOCK, kTickBit);
}

// A tick must not be left pending for the next program, so the timer stops first.
MaskForExec::MaskForExec() {
  if (!process.takes_ticks || has_yielded) return;
  has_blocked_ = (as_program_sees(change_real_mask(SIG_BLOCK, 0)) & kTickBit) != 0;
  if (!has_blocked_) return;
  if (!is_borrower()) {
    if (const ThreadAccess thread(0); thread) stop_timer(*thread);
  }
  change_real_mask(SIG_BLOCK, kTickBit);
}

MaskForExec::~MaskForExec() {
  if (!has_blocked_ || is_borrower()) return;
  change_real_mask(SIG_UNBLOCK, kTickBit);
  if (const ThreadAccess thread(0); thread) start_timer(*thread);
}

}  // namespace mixtrace::runtime
