#include "recorder/session/signal_relay.h"

#include <fcntl.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <utility>

namespace mixtrace::recorder {
namespace {

using namespace std::chrono_literals;
using std::chrono::steady_clock;
using Sighting = GroupWitness::Sighting;

// A batch system signals the processes of a job one by one, and may come to the witness after us.
constexpr auto kDelay = 50ms;
constexpr auto kLongestSighting = 10s;

constexpr int kStopSignals[] = {SIGTSTP, SIGTTIN, SIGTTOU};

// The kernel's other signals are about this process, or come from the terminal to the whole group.
bool may_be_for_program(const signalfd_siginfo& signal) {
  return signal.ssi_code != SI_KERNEL || signal.ssi_signo == SIGHUP || signal.ssi_signo == SIGALRM;
}

// Without one there is no shell that waits to be told.
bool has_terminal() {
  return bool{UniqueFd(::open("/dev/tty", O_RDONLY | O_NONBLOCK | O_CLOEXEC))};
}

// We block these, as the program may choose not to stop for them.
void stop_as_if_by(int number) {
  sigset_t one, before;
  ::sigemptyset(&one);
  ::sigaddset(&one, number);
  ::raise(number);
  ::pthread_sigmask(SIG_UNBLOCK, &one, &before);
  ::pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

}  // namespace

void SignalRelay::ask_witness() {
  std::ranges::copy(witness_.take_sightings(), std::back_inserter(sightings_));
}

void SignalRelay::forget(int number) {
  if (std::erase_if(waiting_, [&](const Waiting& signal) { return signal.number == number; }) == 0)
    return;
  ask_witness();
  std::erase_if(sightings_, [&](const Sighting& sighting) { return sighting.signal == number; });
}

void SignalRelay::add(const signalfd_siginfo& signal) {
  const auto number = static_cast<int>(signal.ssi_signo), sender = static_cast<int>(signal.ssi_pid);
  if (number == SIGCHLD || number == SIGPIPE || number == SIGXFSZ || sender == witness_.pid())
    return;
  has_had_interrupt_ |= number == SIGINT;
  const bool stops = std::ranges::count(kStopSignals, number) > 0;
  if (stops && program_ == 0) return stop_as_if_by(number);
  // Each cancels the other while it is pending.
  if (stops) forget(SIGCONT);
  if (number == SIGCONT) std::ranges::for_each(kStopSignals, [&](int stop) { forget(stop); });
  // The program must not get back what it sent.
  waiting_.push_back(
      {number, sender, may_be_for_program(signal) && sender != program_, steady_clock::now()});
  if (signal.ssi_code == SI_QUEUE)
    waiting_.back().value = sigval{.sival_ptr = reinterpret_cast<void*>(signal.ssi_ptr)};
}

// The kernel merges a signal with one that is pending, so we or the witness may have had fewer.
bool SignalRelay::is_witnessed(const Waiting& signal) {
  Witnessed& last = last_witnessed_[signal.number];
  const auto sighting = std::ranges::find(sightings_, signal.number, &Sighting::signal);
  if (sighting == sightings_.end()) {
    // A rank's recorder can also have one signal twice: by itself, and from the front.
    return signal.sender != last.sender ? signal.read < last.time + kDelay
                                        : signal.read < last.time && signal.number < SIGRTMIN;
  }
  last = {sighting->time, signal.sender};
  sightings_.erase(sighting);
  if (std::ranges::count(waiting_, signal.number, &Waiting::number) == 0) {
    std::erase_if(sightings_, [&](const Sighting& other) {
      return other.signal == signal.number && other.time < signal.read + kDelay / 2;
    });
  }
  return true;
}

void SignalRelay::pass_on_due() {
  const TimePoint now = steady_clock::now();
  if (waiting_.empty() || waiting_.front().read + kDelay > now) return;
  ask_witness();
  while (!waiting_.empty() && waiting_.front().read + kDelay <= now) {
    const Waiting signal = waiting_.front();
    waiting_.erase(waiting_.begin());
    const bool has_program_had_it =
        is_witnessed(signal) && ::getpgid(program_) == ::getpgid(witness_.pid());
    if (program_ == 0 || !signal.is_for_program || has_program_had_it) continue;
    signal.value ? ::sigqueue(program_, signal.number, *signal.value)
                 : ::kill(program_, signal.number);
  }
  // Those that we ignore, such as SIGWINCH, find no partner.
  std::erase_if(sightings_,
                [&](const Sighting& sighting) { return sighting.time + kLongestSighting < now; });
}

void SignalRelay::follow_stop() {
  siginfo_t change{};
  if (program_ == 0 || ::waitid(P_PID, program_, &change, WSTOPPED | WNOHANG) != 0 ||
      change.si_code != CLD_STOPPED || !has_terminal()) {
    return;
  }
  std::ranges::for_each(kStopSignals, [&](int stop) { forget(stop); });
  // If only the program is told to go on, it would soon wait for us.
  if (!witness_.wake_us_with(program_)) return;
  stop_as_if_by(change.si_status);
  ask_witness();
}

}  // namespace mixtrace::recorder
