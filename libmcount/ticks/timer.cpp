#include "libmcount/ticks/timer.h"

#include <sys/resource.h>

#include <algorithm>
#include <ctime>
#include <utility>

#include "libmcount/channel.h"
#include "libmcount/event_log.h"
#include "libmcount/filters.h"
#include "libmcount/listeners.h"
#include "libmcount/look.h"
#include "libmcount/off_cpu.h"
#include "libmcount/process.h"
#include "libmcount/threads.h"
#include "libmcount/ticks/tick_signal.h"

namespace mixtrace::runtime {
namespace {

using protocol::SampleHead;

constexpr long kNanosToFirstTick = 100'000;  // So that a short thread has a sample too.

bool uses_perf(const Thread& thread) { return thread.timer.perf.clock >= 0; }

std::uint64_t period_of(const Thread& thread) {
  return uses_perf(thread) ? process.control->tick_period.load(std::memory_order_relaxed)
                           : process.settings.ticks.kernel_tick;
}

std::uint64_t system_nanos() {
  rusage usage{};
  system_call(SYS_getrusage, RUSAGE_THREAD, &usage);
  return (usage.ru_stime.tv_sec * std::uint64_t{1'000'000} + usage.ru_stime.tv_usec) * 1000;
}

// `start_tid` may be 0.
protocol::TimerReply change_perf_timer(Timer& timer, int start_tid) {
  protocol::TimerReply reply;
  if (timer.perf_tid == 0 && start_tid == 0) return reply;
  Channel channel(protocol::RequestType::kTimer, process.settings.process);
  channel.send(protocol::TimerRequest{.stop_tid = timer.perf_tid, .start_tid = start_tid});
  timer.perf_tid = start_tid;
  return channel.receive(reply) ? reply : protocol::TimerReply{};
}

void delete_posix_timer(Timer& timer) {
  if (timer.has_posix) system_call(SYS_timer_delete, timer.posix);
  timer.has_posix = false;
}

// The kernel looks at it once for each of its own ticks, so half of that makes it fire each time.
void create_posix_timer(Thread& thread) {
  sigevent event{};
  event.sigev_notify = SIGEV_THREAD_ID;
  event.sigev_signo = protocol::kTickSignal;
  event.sigev_value.sival_ptr = &thread;
  event._sigev_un._tid = thread.tid;
  Timer& timer = thread.timer;
  timer.has_posix =
      system_call(SYS_timer_create, CLOCK_THREAD_CPUTIME_ID, &event, &timer.posix) == 0;
  const timespec interval{0, static_cast<long>(process.settings.ticks.kernel_tick / 2)};
  const itimerspec times{interval, {0, kNanosToFirstTick}};
  if (timer.has_posix) system_call(SYS_timer_settime, timer.posix, 0, &times, nullptr);
  timer.system_accounted = system_nanos();
}

SampleHead weigh_tick(Thread& thread, Moment now) {
  Timer& timer = thread.timer;
  const std::uint64_t elapsed = now.cpu_nanos - timer.cpu_accounted, period = period_of(thread);
  timer.cpu_accounted = now.cpu_nanos;
  if (uses_perf(thread)) return {elapsed, elapsed > period + period / 2 ? elapsed - period : 0};
  const std::uint64_t before = timer.system_accounted;
  timer.system_accounted = system_nanos();
  return {elapsed, std::min(timer.system_accounted - before, elapsed)};
}

// A POSIX timer fires in the kernel too, so it misses none.
SampleHead weigh_missed_ticks(Thread& thread, Moment now) {
  if (!uses_perf(thread)) return {};
  const std::uint64_t period = period_of(thread);
  const std::uint64_t missed = (now.cpu_nanos - thread.timer.cpu_accounted) / period * period;
  thread.timer.cpu_accounted += missed;
  return {missed, missed};
}

// No later than when the next tick would come, if the thread ran on in user code.
void plan_next_look(Thread& thread, Moment now) {
  const std::uint64_t period = period_of(thread);
  const std::uint64_t used = std::min(now.cpu_nanos - thread.timer.cpu_accounted, period * 3 / 4);
  thread.next_look = now.time + nanos_to_ticks(period - used);
}

// Counts the wait that the thread is in, or has been in until now. Returns false if there is none.
bool count_wait(Thread& thread, Ticks now) {
  const Ticks since = thread.ring->wait.since.exchange(0, std::memory_order_relaxed);
  thread.waited_earlier = thread.waited;
  if (since != 0 && since < now) thread.waited += now - since;
  return since != 0;
}

void count_wait_of_unknown_length(Thread& thread, Ticks now) {
  thread.waited = now - std::min(now, thread.last_look);
}

// After time in the kernel. `wait` is 0 unless that was as long as the time filter asks: such a
// wait meets no tick, yet the recorder must learn of a function around it that could not be hooked.
void catch_up(Thread& thread, const WalkStart& start, Moment now, Ticks wait = 0) {
  const SampleHead weight = weigh_missed_ticks(thread, now);
  plan_next_look(thread, now);
  if (weight.cpu_nanos == 0 && !hooks_rest() && wait == 0) return;
  if (!look(thread, start, now, {weight, now.time})) return put_off_look(thread);
  if (wait == 0 || !is_tracing()) return;
  log_sample(thread, now.time,
             {static_cast<std::uint16_t>(protocol::SampleKind::kWait), &wait, sizeof wait});
}

// The kernel's tick also pre-empts, and so makes a slow call of the short one that it samples. The
// time that the sample stands for was spent in many such calls, inside the kept call around them.
void take_sample(Thread& thread, ucontext_t& context, Moment now, SampleHead weight) {
  plan_next_look(thread, now);
  const TimeOffCpu off_cpu = read_off_cpu_meter(thread, now);
  Ticks date = now.time;
  if (off_cpu.nanos != 0) {
    now.time = read_clock();
    thread.credit = -1;  // Or the next call would begin at a reading from before that time.
    date = before_calls_younger_than(thread, nanos_to_ticks(off_cpu.nanos) + thread.min_duration,
                                     now.time);
  }
  if (!look(thread, {.interrupted = &context}, now, {weight, date})) put_off_look(thread);
  log_time_off_cpu(thread, off_cpu, now.time);
}

// The intercept of vfork lends the thread until its next event, and a tick can come before the
// child exists. By the second tick it has come and gone.
bool may_precede_vfork() {
  if (loan.lender == 0 || loan.has_met_tick) return false;
  loan.has_met_tick = true;
  return true;
}

// The signal may have come between the two hooks of a wait, whose second half is then still to run.
void count_interrupted_wait(Thread& thread, const ucontext_t& context, Ticks now) {
  protocol::Wait& wait = thread.ring->wait;
  if (count_wait(thread, now) &&
      machine::program_counter(context) - wait.program_counter <= machine::kSystemCallSize) {
    wait.since.store(now, std::memory_order_relaxed);
  }
}

enum class Source : std::uint8_t { kOther, kClock, kMinorFaults, kMajorFault };

Source source_of(const siginfo_t& info, const Thread& thread) {
  if (info.si_code == SI_TIMER) return info.si_ptr == &thread ? Source::kClock : Source::kOther;
  if (info.si_code != POLL_IN && info.si_code != POLL_HUP) return Source::kOther;
  const protocol::TimerReply& perf = thread.timer.perf;
  if (info.si_fd == perf.clock) return Source::kClock;
  if (info.si_fd == perf.minor_faults || info.si_fd == perf.rare_faults)
    return Source::kMinorFaults;
  return info.si_fd == perf.major_faults ? Source::kMajorFault : Source::kOther;
}

}  // namespace

void start_timer(Thread& thread) {
  protocol::TickSettings& settings = process.settings.ticks;
  if (!settings.takes_samples || !process.takes_ticks) return;
  const BlockedSignals blocked;  // Until the thread can tell its new ticks.
  Timer& timer = thread.timer;
  delete_posix_timer(timer);
  timer.perf = change_perf_timer(timer, settings.uses_perf ? thread.tid : 0);
  if (!uses_perf(thread)) create_posix_timer(thread);
  if (!uses_perf(thread) && !(timer.has_posix && settings.may_rest_without_perf)) {
    if (hooks_rest() || !timer.has_posix) process.control->threads_without_ticks++;
    if (!hooks_rest()) settings.may_rest = false;
  }
  const Moment now = Moment::now();
  timer.cpu_accounted = now.cpu_nanos;
  thread.ring->wait.since = 0;
  start_looking(thread, now);
  start_off_cpu_meter(thread, now);
  plan_next_look(thread, now);
}

static void start_timer_in_child(Thread& thread) {
  thread.timer = {};  // A child inherits none.
  start_timer(thread);
}
MIXTRACE_LISTENER(.thread_started = start_timer, .thread_forked = start_timer_in_child);

// The descriptors' numbers stay, as a last tick may be on its way.
void stop_timer(Thread& thread) {
  delete_posix_timer(thread.timer);
  change_perf_timer(thread.timer, 0);
  thread.next_look = kNever;
}

bool handle_tick(const siginfo_t& info, ucontext_t& context) {
  Thread& thread = *mixtrace_thread;
  const Source source = source_of(info, thread);
  if (source == Source::kOther) return false;
  if (thread.latch == kLatchShut || (source != Source::kClock && read_clock() < thread.next_look))
    return true;
  const Moment now = Moment::now();
  // The time in hooks is the tracer's own, so a tick that falls there is no sample.
  const SampleHead weight = source == Source::kClock ? weigh_tick(thread, now) : SampleHead{};
  thread.ring->ticks.fetch_add(1, std::memory_order_relaxed);
  if (has_interrupted_hook() || may_precede_vfork()) {
    put_off_look(thread);
    return true;
  }
  const ThreadAccess access(*machine::register_in(context, machine::kStackPointerNumber));
  if (!access) return true;
  count_interrupted_wait(thread, context, now.time);
  if (source == Source::kMajorFault) count_wait_of_unknown_length(thread, now.time);
  if (source != Source::kClock) {
    catch_up(thread, {.interrupted = &context}, now);
    return true;
  }
  take_sample(thread, context, now, weight);
  return true;
}

void account_for_last_period() {
  const ThreadAccess access(0);
  if (!access || is_borrower() || !is_tracing()) return;
  Thread& thread = *access;
  const BlockedSignals blocked;
  const Moment now = Moment::now();
  const std::uint64_t nanos =
      now.cpu_nanos - std::exchange(thread.timer.cpu_accounted, now.cpu_nanos);
  // More would mean that it has had no ticks.
  if (nanos > 2 * period_of(thread)) return;
  log_sample(thread, now.time,
             {static_cast<std::uint16_t>(protocol::SampleKind::kAsLast), &nanos, sizeof nanos});
}

void look_if_due(std::uint64_t stack_pointer) {
  if (!mixtrace_thread->is_look_due) return;
  if (const ThreadAccess thread(stack_pointer); thread) find_resting_calls(*thread);
}

// The slow path of the hook after a system call.
extern "C" void mixtrace_end_wait(machine::StackRegisters& registers) {
  const ThreadAccess access(registers.stack_pointer);
  // A task that a raw clone has made may run with this thread's storage.
  if (!access || (*access).tid != current_tid()) return;
  Thread& thread = *access;
  notice_abandoned_handler();
  const BlockedSignals blocked;
  const Moment now = Moment::now();
  const Ticks earlier = thread.waited;
  const bool is_timed = count_wait(thread, now.time);
  if (!is_timed) count_wait_of_unknown_length(thread, now.time);
  const Ticks wait = is_timed ? thread.waited - earlier : 0;
  catch_up(thread, {.registers = &registers}, now,
           wait >= process.settings.min_duration ? wait : 0);
}

}  // namespace mixtrace::runtime
