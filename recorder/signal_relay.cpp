#include "recorder/signal_relay.h"

#include <fcntl.h>
#include <sys/wait.h>

#include <csignal>
#include <utility>

namespace mixtrace::recorder {
namespace {

using namespace std::chrono_literals;
using std::chrono::steady_clock;

// A batch system signals the processes of a job one by one, and may come to the witness after us.
constexpr auto kDelay = 50ms;

// The kernel's other signals are about this process, or come from the terminal to the whole group.
bool may_be_for_program(const signalfd_siginfo& signal) {
  return signal.ssi_code != SI_KERNEL || signal.ssi_signo == SIGHUP || signal.ssi_signo == SIGALRM;
}

// Without one there is no shell that waits to be told.
bool has_terminal() {
  return bool{UniqueFd(::open("/dev/tty", O_RDONLY | O_NONBLOCK | O_CLOEXEC))};
}

// We block SIGTSTP, as the program may choose not to stop for it.
void stop_as_if_by(int number) {
  sigset_t one, before;
  ::sigemptyset(&one);
  ::sigaddset(&one, number);
  ::raise(number);
  ::pthread_sigmask(SIG_UNBLOCK, &one, &before);
  ::pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

}  // namespace

void SignalRelay::forget(int number) {
  if (std::erase_if(waiting_, [&](const Waiting& signal) { return signal.number == number; }) > 0)
    witness_.has_had(number);
}

void SignalRelay::add(const signalfd_siginfo& signal) {
  const auto number = static_cast<int>(signal.ssi_signo), sender = static_cast<int>(signal.ssi_pid);
  if (number == SIGCHLD || number == SIGPIPE || number == SIGXFSZ || sender == witness_.pid())
    return;
  has_had_interrupt_ |= number == SIGINT;
  if (number == SIGTSTP && program_ == 0) return stop_as_if_by(number);
  // Each cancels the other while it is pending, in the witness too.
  if (number == SIGCONT || number == SIGTSTP) forget(number == SIGCONT ? SIGTSTP : SIGCONT);
  // The program must not get back what it sent.
  waiting_.push_back({number, sender, may_be_for_program(signal) && sender != program_,
                      steady_clock::now() + kDelay});
}

void SignalRelay::pass_on_due() {
  const TimePoint now = steady_clock::now();
  while (!waiting_.empty() && waiting_.front().due <= now) {
    const Waiting signal = waiting_.front();
    waiting_.erase(waiting_.begin());
    Witnessed& last = last_witnessed_[signal.number];
    bool is_witnessed = witness_.has_had(signal.number);
    if (is_witnessed) last = {now, signal.sender};
    // A rank's recorder can have one signal twice: by itself, and from the front.
    is_witnessed |= signal.sender != last.sender && signal.due - kDelay < last.time;
    if (program_ == 0 || !signal.is_for_program) continue;
    if (!is_witnessed || ::getpgid(program_) != ::getpgid(witness_.pid()))
      ::kill(program_, signal.number);
  }
}

void SignalRelay::follow_stop() {
  siginfo_t change{};
  if (program_ == 0 || ::waitid(P_PID, program_, &change, WSTOPPED | WNOHANG) != 0 ||
      change.si_code != CLD_STOPPED || !has_terminal()) {
    return;
  }
  forget(SIGTSTP);
  // If only the program is told to go on, it would soon wait for us.
  if (!witness_.wake_us_with(program_)) return;
  stop_as_if_by(change.si_status);
  witness_.wake_us_with(0);
}

}  // namespace mixtrace::recorder
