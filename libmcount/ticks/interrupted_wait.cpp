#include "libmcount/ticks/interrupted_wait.h"

#include <linux/futex.h>
#include <sys/socket.h>
#include <sys/time.h>

#include <cerrno>
#include <optional>

#include "libmcount/process.h"
#include "runtime/stack.h"

namespace mixtrace::runtime {
namespace {

constexpr std::uint64_t kNanosPerSecond = 1'000'000'000;
constexpr long kSecondsForEver = 1'000'000'000;  // Much more would overflow.

// Null unless the signal has made a timed system call fail.
const protocol::Wait* interrupted_wait(const ucontext_t& context) {
  const Thread& thread = *mixtrace_thread;
  if (thread.latch != mixtrace_fork_page.epoch) return nullptr;
  const protocol::Wait& wait = thread.ring->wait;
  return wait.since != 0 && machine::system_call_result(context) == -EINTR &&
                 machine::program_counter(context) ==
                     wait.program_counter + machine::kSystemCallSize
             ? &wait
             : nullptr;
}

// Of a wait that would take all of its time anew if it were repeated.
struct Timeout {
  std::uint64_t nanos = 0;
  long result = 0;  // When it runs out.
};

std::optional<Timeout> in_millis(std::uint64_t argument) {
  const int millis = static_cast<int>(argument);
  if (millis < 0) return std::nullopt;
  return Timeout{millis * (kNanosPerSecond / 1000)};
}

std::optional<Timeout> in_timespec(std::uint64_t argument, long result) {
  const auto* const time = reinterpret_cast<const timespec*>(argument);
  if (time == nullptr || time->tv_sec > kSecondsForEver) return std::nullopt;
  return Timeout{time->tv_sec * kNanosPerSecond + time->tv_nsec, result};
}

std::optional<Timeout> of_socket(std::uint64_t descriptor, int option, long result) {
  timeval time{};
  socklen_t size = sizeof time;
  system_call(SYS_getsockopt, descriptor, SOL_SOCKET, option, &time, &size);
  if ((time.tv_sec == 0 && time.tv_usec == 0) || time.tv_sec > kSecondsForEver) return std::nullopt;
  return Timeout{time.tv_sec * kNanosPerSecond + time.tv_usec * 1000, result};
}

// These are the calls that signal(7) lists as never restarted, less those with a deadline or with
// a timeout that the kernel counts down.
std::optional<Timeout> timeout_of(const protocol::Wait& wait, const ucontext_t& context) {
  const auto argument = [&](int index) {
    return machine::system_call_argument(context, index, wait.overwritten);
  };
  switch (machine::system_call_number(context, wait.overwritten)) {
#ifdef SYS_poll
    case SYS_poll:
      return in_millis(argument(2));
    case SYS_epoll_wait:
#endif
    case SYS_epoll_pwait:
      return in_millis(argument(3));
#ifdef SYS_epoll_pwait2
    case SYS_epoll_pwait2:
      return in_timespec(argument(3), 0);
#endif
    case SYS_nanosleep:
      return argument(0) != argument(1) ? in_timespec(argument(0), 0) : std::nullopt;
    case SYS_clock_nanosleep:
      return argument(1) == 0 && argument(2) != argument(3) ? in_timespec(argument(2), 0)
                                                            : std::nullopt;
    case SYS_rt_sigtimedwait:
      return in_timespec(argument(2), -EAGAIN);
    case SYS_semtimedop:
      return in_timespec(argument(3), -EAGAIN);
    case SYS_futex:
      return (argument(1) & FUTEX_CMD_MASK) == FUTEX_WAIT ? in_timespec(argument(3), -ETIMEDOUT)
                                                          : std::nullopt;
    case SYS_io_getevents:
      return in_timespec(argument(4), 0);
    case SYS_read:
    case SYS_readv:
    case SYS_recvfrom:
    case SYS_recvmsg:
    case SYS_recvmmsg:
    case SYS_accept:
    case SYS_accept4:
      return of_socket(argument(0), SO_RCVTIMEO, -EAGAIN);
    case SYS_write:
    case SYS_writev:
    case SYS_sendto:
    case SYS_sendmsg:
    case SYS_sendmmsg:
      return of_socket(argument(0), SO_SNDTIMEO, -EAGAIN);
    case SYS_connect:
      return of_socket(argument(0), SO_SNDTIMEO, -EINPROGRESS);
    default:
      return std::nullopt;
  }
}

}  // namespace

bool is_under_mask_of_wait(const ucontext_t& context) {
  const protocol::Wait* const wait = interrupted_wait(context);
  if (wait == nullptr) return false;
  const long number = machine::system_call_number(context, wait->overwritten);
  if (number == SYS_pselect6) {
    const auto* mask = reinterpret_cast<const void* const*>(
        machine::system_call_argument(context, 5, wait->overwritten));
    return mask != nullptr && *mask != nullptr;
  }
  return number == SYS_rt_sigsuspend ||
         (number == SYS_ppoll &&
          machine::system_call_argument(context, 3, wait->overwritten) != 0) ||
         (number == SYS_epoll_pwait &&
          machine::system_call_argument(context, 4, wait->overwritten) != 0);
}

void undo_interruption(ucontext_t& context) {
  const protocol::Wait* const wait = interrupted_wait(context);
  if (wait == nullptr) return;
  std::uint64_t pending = 0;
  system_call(SYS_rt_sigpending, &pending, sizeof pending);
  const std::uint64_t blocked = is_under_mask_of_wait(context) ? 0 : context.uc_sigmask.__val[0];
  if ((pending & ~blocked & ~signal_bit(protocol::kTickSignal)) != 0) return;
  // Or a stream of signals would keep it from ever timing out.
  const std::optional<Timeout> timeout = timeout_of(*wait, context);
  if (timeout && read_clock() - wait->since > nanos_to_ticks(timeout->nanos))
    return machine::set_system_call_result(context, timeout->result);
  machine::repeat_system_call(context, wait->overwritten);
}

}  // namespace mixtrace::runtime
