#include "libmcount/ticks/tick_signal.h"

#include "libmcount/bindings.h"
#include "libmcount/process.h"
#include "libmcount/safe_read.h"
#include "libmcount/sdt_probes.h"
#include "libmcount/threads.h"
#include "libmcount/ticks/interrupted_wait.h"
#include "libmcount/ticks/timer.h"
#include "runtime/stack.h"

namespace mixtrace::runtime {
namespace {

using protocol::kTickSignal;
using protocol::SystemBinding;

constexpr std::uint64_t kTickBit = signal_bit(kTickSignal);

// Masks also change behind our back: when a handler starts or returns, and with setcontext. So
// whether the program has blocked the tick's signal is kept in the real mask, in the bit of this
// twin, which Linux never sends. Nearly always the two are blocked together, as one of all signals.
constexpr std::uint64_t kTwinBit = signal_bit(SIGSTKFLT);
constexpr std::uint64_t kBothBits = kTickBit | kTwinBit;

constinit thread_local TwinMask twin_mask = TwinMask::kAsTick;

// A signal of the program's is pending while it believes it blocked. Until it unblocks the signal,
// that is really blocked, and the thread has no timer.
constinit thread_local bool has_yielded = false;

constinit struct sigaction program_action {};
constinit SigactionFunction real_sigaction = nullptr;
constinit std::atomic<bool> program_has_signal_stack{false};

// What the program asked for with each signal's handler.
struct HandlerMask {
  bool is_known = false;
  std::uint64_t both_bits = 0;
};
constinit HandlerMask handler_masks[NSIG] = {};
constinit std::atomic<std::uint64_t> signals_holding_off_ticks{0};

std::uint64_t as_real(std::uint64_t mask) {
  return (mask & ~kBothBits) | ((mask & kTickBit) != 0 ? kTwinBit : 0);
}

std::uint64_t as_program_sees(std::uint64_t mask) {
  const bool blocks_tick = (mask & kTwinBit) != 0;
  const bool blocks_twin =
      twin_mask == TwinMask::kAsTick ? blocks_tick : twin_mask == TwinMask::kBlocked;
  return (mask & ~kBothBits) | (blocks_tick ? kTickBit : 0) | (blocks_twin ? kTwinBit : 0);
}

void remember_twin(std::uint64_t mask) {
  const bool is_blocked = (mask & kTwinBit) != 0;
  twin_mask = is_blocked ? TwinMask::kBlocked : TwinMask::kOpen;
  if (is_blocked == ((mask & kTickBit) != 0)) twin_mask = TwinMask::kAsTick;
}

// On a signal stack of the program's own there may be no room for a second handler. One with
// SA_NODEFER allows for that, and often leaves by a jump, which would keep ticks off for good.
bool holds_off_ticks(const struct sigaction& action) {
  return (action.sa_flags & (SA_ONSTACK | SA_NODEFER)) == SA_ONSTACK;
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

void take_ticks_again() {
  has_yielded = false;
  if (const ThreadAccess thread(0); thread) start_timer(*thread);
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
  const bool is_blocked = (as_program_sees(mask) & kTickBit) != 0;
  // The handler that had it blocked has returned.
  if (has_yielded && !is_blocked && (mask & kTickBit) == 0) take_ticks_again();
  if (is_blocked && !has_yielded && !is_under_mask_of_wait(context)) {
    leave_pending(*info, context);
    return undo_interruption(context);
  }
  const struct sigaction action = program_action;
  if (!has_handler(action)) return undo_interruption(context);
  if ((action.sa_flags & SA_RESETHAND) != 0) program_action.sa_handler = SIG_DFL;
  change_real_mask(SIG_SETMASK, mask | as_real(action.sa_mask.__val[0]) |
                                    ((action.sa_flags & SA_NODEFER) != 0 ? 0 : kBothBits));
  action.sa_sigaction(number, info, raw_context);
}

// Returns what sigaction does.
int install_handler() {
  struct sigaction ours {};
  ours.sa_sigaction = on_signal;
  const int own_flags = SA_RESTART | (program_has_signal_stack ? 0 : SA_ONSTACK);
  ours.sa_flags = SA_SIGINFO |
                  (has_handler(program_action) ? program_action.sa_flags & (SA_RESTART | SA_ONSTACK)
                                               : own_flags);
  ours.sa_mask.__val[0] = BlockedSignals::kAllButFaults;
  return real_sigaction(kTickSignal, &ours, nullptr);
}

using MaskFunction = int(int, const sigset_t*, sigset_t*);

int change_mask(SystemBinding which, int how, const sigset_t* wanted, sigset_t* previous) {
  MaskFunction* const real = bound<MaskFunction*>(protocol::binding(which));
  const bool hides_ticks = process.takes_ticks && !is_borrower();
  const std::uint64_t asked = wanted != nullptr ? wanted->__val[0] : 0;
  if (how != SIG_UNBLOCK) note_blocked_signals(asked);
  sigset_t given{{asked}};
  if (probes_trap) leave_traps_unblocked(given);
  if (!hides_ticks) return real(how, wanted != nullptr ? &given : nullptr, previous);

  // A signal that this unblocks arrives before the call returns, so the new mask is noted first.
  const std::uint64_t old = as_program_sees(change_real_mask(SIG_BLOCK, 0));
  const bool changes = wanted != nullptr && how >= SIG_BLOCK && how <= SIG_SETMASK;
  std::uint64_t next = old;
  if (changes) next = how == SIG_SETMASK ? asked : (how == SIG_BLOCK ? old | asked : old & ~asked);
  remember_twin(next);
  given.__val[0] = as_real(given.__val[0]);
  if (how == SIG_UNBLOCK || has_yielded) given.__val[0] |= asked & kTickBit;
  // A handler that is about to throw or jump unblocks its signal, as its return would have.
  if (how == SIG_UNBLOCK && !has_yielded && (asked & signals_holding_off_ticks) != 0)
    given.__val[0] |= kTickBit;
  const int result = real(how, wanted != nullptr ? &given : nullptr, nullptr);
  if (result == 0 && previous != nullptr) previous->__val[0] = old;
  if (has_yielded && (next & kTickBit) == 0) take_ticks_again();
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

void keep_ticks_off_signal_stacks() {
  if (!process.takes_ticks || is_borrower() || program_has_signal_stack.exchange(true)) return;
  const BlockedSignals blocked;
  install_handler();
}

void let_ticks_into_handler(struct sigaction& action) {
  action.sa_mask.__val[0] = as_real(action.sa_mask.__val[0]);
  if (holds_off_ticks(action)) action.sa_mask.__val[0] |= kTickBit;
}

void note_handler_mask(int number, const struct sigaction* wanted, struct sigaction* previous) {
  const HandlerMask old = handler_masks[number];
  if (wanted != nullptr) {
    handler_masks[number] = {true, wanted->sa_mask.__val[0] & kBothBits};
    signals_holding_off_ticks &= ~signal_bit(number);
    if (holds_off_ticks(*wanted)) signals_holding_off_ticks |= signal_bit(number);
  }
  if (previous != nullptr && old.is_known)
    previous->sa_mask.__val[0] = (previous->sa_mask.__val[0] & ~kBothBits) | old.both_bits;
}

void notice_abandoned_handler() {
  if (has_yielded || signals_holding_off_ticks == 0) return;
  if ((change_real_mask(SIG_BLOCK, 0) & kBothBits) != kTickBit) return;
  stack_t stack{};
  system_call(SYS_sigaltstack, nullptr, &stack);
  if ((stack.ss_flags & SS_ONSTACK) == 0) change_real_mask(SIG_UNBLOCK, kTickBit);
}

TwinMask own_twin_mask() { return twin_mask; }

void open_to_ticks(TwinMask inherited) {
  if (!process.takes_ticks) return;
  twin_mask = inherited;
  // Then the mask is as the program gave it, in the thread's attributes.
  if ((change_real_mask(SIG_BLOCK, 0) & kTickBit) != 0) adopt_real_mask();
}

void adopt_real_mask() {
  if (!process.takes_ticks) return;
  const std::uint64_t mask = change_real_mask(SIG_BLOCK, 0);
  remember_twin(mask);
  change_real_mask(SIG_SETMASK, as_real(mask));
}

// A tick must not be left pending for the next program, so the timer stops first.
MaskForExec::MaskForExec() {
  if (!process.takes_ticks) return;
  real_mask_ = change_real_mask(SIG_BLOCK, 0);
  const std::uint64_t mask = as_program_sees(real_mask_);
  has_changed_ = mask != real_mask_;
  if (!has_changed_) return;
  if (!is_borrower()) {
    if (const ThreadAccess thread(0); thread) stop_timer(*thread);
  }
  change_real_mask(SIG_SETMASK, mask);
}

MaskForExec::~MaskForExec() {
  if (!has_changed_) return;
  change_real_mask(SIG_SETMASK, real_mask_);
  if (has_yielded || is_borrower()) return;
  if (const ThreadAccess thread(0); thread) start_timer(*thread);
}

}  // namespace mixtrace::runtime
