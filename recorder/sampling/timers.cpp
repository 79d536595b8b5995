#include "recorder/sampling/timers.h"

#include <fcntl.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>

#include "recorder/kernel/perf_source.h"
#include "recorder/system/limits.h"

namespace mixtrace::recorder {
namespace {

using trace::Nanos;

// A share of the time needs only some thousand samples, so the period grows with the run.
constexpr Nanos kFirstPeriod = 500'000, kLongestPeriod = 10'000'000;
constexpr Nanos kSamplesInRunSoFar = 500;

// So that the period cannot lock onto a loop of the program, it is shortened by up to this much.
constexpr double kLargestVariation = 0.04;

constexpr std::chrono::milliseconds kTimeBetweenChanges{250};

// A tick that falls in the kernel is dropped, so a run of page faults could hide a slow call.
constexpr std::uint64_t kMinorFaultsPerTick = 64;

// With huge pages a few are enough for that. A tick for every few costs too much where faults are
// many, so that event has an allowance, beyond which the kernel turns it off.
constexpr std::uint64_t kRareFaultsPerTick = 2, kAllowance = 256;
constexpr std::uint64_t kBusyFaults = 4 * kAllowance * kRareFaultsPerTick;

std::uint64_t read_count(const UniqueFd& event, std::uint64_t otherwise) {
  std::uint64_t count = 0;
  return ::read(event.get(), &count, sizeof count) > 0 ? count : otherwise;
}

// Counting user code alone needs no privilege, and then no signal can interrupt a system call.
UniqueFd open_event(int tid, std::uint64_t what, std::uint64_t period) {
  perf_event_attr attributes{};
  attributes.size = sizeof attributes;
  attributes.type = PERF_TYPE_SOFTWARE;
  attributes.config = what;
  attributes.sample_period = period;
  attributes.disabled = period == kRareFaultsPerTick;  // Until it has an allowance.
  attributes.exclude_kernel = attributes.exclude_hv = 1;
  attributes.remove_on_exec = 1;
  const auto open = [&] {
    return UniqueFd(static_cast<int>(
        ::syscall(SYS_perf_event_open, &attributes, tid, -1, -1, PERF_FLAG_FD_CLOEXEC)));
  };
  if (UniqueFd fd = open(); fd || errno != EINVAL) return fd;
  attributes.remove_on_exec = 0;  // Before Linux 5.13. The next program's runtime ends it then.
  return open();
}

UniqueFd open_signalling_event(int tid, std::uint64_t what, std::uint64_t period) {
  UniqueFd fd = unless_scarce(open_event(tid, what, period));
  const f_owner_ex owner{F_OWNER_TID, tid};
  const bool signals = fd && ::fcntl(fd.get(), F_SETSIG, protocol::kTickSignal) == 0 &&
                       ::fcntl(fd.get(), F_SETOWN_EX, &owner) == 0 &&
                       ::fcntl(fd.get(), F_SETFL, O_ASYNC) == 0;
  return signals ? std::move(fd) : UniqueFd();
}

}  // namespace

void check_perf_timer() {
  if (!open_event(0, PERF_COUNT_SW_TASK_CLOCK, kLongestPeriod)) throw kernel::perf_refusal(errno);
}

Timers::Timers(const planner::TickChoice& choice, const Control& control)
    : choice_(choice), control_(control) {
  choose_period();
  if (choice.settings.uses_perf) thread_ = std::thread([this] { run(); });
}

Timers::~Timers() {
  if (const std::lock_guard lock(mutex_); true) is_stopping_ = true;
  stop_.notify_one();
  if (thread_.joinable()) thread_.join();
}

protocol::TimerReply Timers::serve(int pid, const protocol::TimerRequest& request) {
  const std::lock_guard lock(mutex_);
  timers_.erase({pid, request.stop_tid});
  const int tid = request.start_tid;
  if (tid <= 0 || ::syscall(SYS_tgkill, pid, tid, 0) != 0) return {};
  // A thread may be short, however long the run has been.
  const Nanos period = std::min<Nanos>(control_.page().tick_period, kFirstPeriod);
  Timer timer{.clock = open_signalling_event(tid, PERF_COUNT_SW_TASK_CLOCK, period),
              .period = period};
  if (!timer.clock) return {};
  timer.minor_faults =
      open_signalling_event(tid, PERF_COUNT_SW_PAGE_FAULTS_MIN, kMinorFaultsPerTick);
  timer.major_faults = open_signalling_event(tid, PERF_COUNT_SW_PAGE_FAULTS_MAJ, 1);
  timer.rare_faults = open_signalling_event(tid, PERF_COUNT_SW_PAGE_FAULTS_MIN, kRareFaultsPerTick);
  if (is_hurried_) timer.renew_allowance();
  const protocol::TimerReply reply{timer.clock.get(), timer.minor_faults.get(),
                                   timer.major_faults.get(), timer.rare_faults.get()};
  timers_[{pid, tid}] = std::move(timer);
  return reply;
}

void Timers::stop_process(int pid) {
  const std::lock_guard lock(mutex_);
  timers_.erase(timers_.lower_bound({pid, 0}), timers_.lower_bound({pid + 1, 0}));
}

void Timers::hurry() {
  const std::lock_guard lock(mutex_);
  if (std::exchange(is_hurried_, true)) return;
  choose_period();
  for (auto& [thread, timer] : timers_) {
    timer.faults = read_count(timer.minor_faults, 0);
    timer.renew_allowance();
  }
}

// Not for a thread that keeps faulting so often that it would use it up at once.
void Timers::Timer::renew_allowance() {
  const std::uint64_t before = std::exchange(faults, read_count(minor_faults, faults));
  if (faults - before > kBusyFaults) return;
  const std::uint64_t used = read_count(rare_faults, 0) / kRareFaultsPerTick;
  const std::uint64_t more = used + kAllowance - std::max(allowed_ticks, used);
  if (more > 0 && ::ioctl(rare_faults.get(), PERF_EVENT_IOC_REFRESH, more) == 0)
    allowed_ticks = used + kAllowance;
}

// Also drops the timers of threads that have ended.
void Timers::follow_threads() {
  Nanos longest = 0;
  for (auto next = timers_.begin(); next != timers_.end();) {
    auto& [thread, timer] = *next;
    const Nanos before = timer.cpu_time;
    timer.cpu_time = read_count(timer.clock, before);
    if (is_hurried_ && timer.cpu_time != before) timer.renew_allowance();
    longest = std::max(longest, timer.cpu_time - before);
    const bool has_ended = timer.cpu_time == before &&
                           ::syscall(SYS_tgkill, thread.first, thread.second, 0) != 0 &&
                           errno == ESRCH;
    next = has_ended ? timers_.erase(next) : std::next(next);
  }
  busy_time_ += longest;
}

// A change restarts the period, so a thread that has run for less than a few keeps its own. Its
// next tick would never come otherwise.
void Timers::choose_period() {
  constexpr Nanos kFewPeriods = 8;
  Nanos usual = std::clamp(busy_time_ / kSamplesInRunSoFar, kFirstPeriod, kLongestPeriod);
  if (is_hurried_) usual = std::min(usual, choice_.longest_resting_period);
  const double share = std::uniform_real_distribution(1 - kLargestVariation, 1.0)(random_);
  const auto period = static_cast<Nanos>(static_cast<double>(usual) * share);
  control_.page().tick_period = period;
  for (auto& [thread, timer] : timers_) {
    if (timer.period <= usual &&
        timer.cpu_time - timer.cpu_time_at_change < kFewPeriods * timer.period)
      continue;
    ::ioctl(timer.clock.get(), PERF_EVENT_IOC_PERIOD, &period);
    timer.period = period;
    timer.cpu_time_at_change = timer.cpu_time;
  }
}

void Timers::run() {
  std::unique_lock lock(mutex_);
  while (!stop_.wait_for(lock, kTimeBetweenChanges, [&] { return is_stopping_; })) {
    follow_threads();
    choose_period();
  }
}

}  // namespace mixtrace::recorder
