#include "recorder/session/supervisor.h"

#include <fmt/core.h>
#include <poll.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include <algorithm>
#include <functional>
#include <utility>

#include "planner/files/known_functions.h"
#include "recorder/session/crash_report.h"
#include "recorder/setup/kept_pid.h"
#include "recorder/system/proc_files.h"
#include "utils/files.h"
#include "utils/log.h"
#include "utils/text.h"

namespace mixtrace::recorder {
namespace {

using namespace std::chrono_literals;
using std::chrono::steady_clock;

constexpr auto kTick = 250ms;
constexpr auto kShortTick = 20ms;
constexpr auto kTimeToObeyInterrupt = 1s;
// A program that ends this soon after the finish trigger still passes its status on.
constexpr auto kTimeToEndAfterFinish = 1s;
constexpr auto kSilentWait = 3s;
constexpr std::size_t kMostNames = 8;
constexpr std::uint64_t kLargeTrace = std::uint64_t{1} << 30;

std::string describe_growth(std::uint64_t size, std::chrono::duration<double> elapsed) {
  const auto hourly = static_cast<std::uint64_t>(static_cast<double>(size) / (elapsed / 1h));
  return fmt::format(
      "the trace has reached {}, and grows by {} an hour; keep only slow calls with -t 1ms or "
      "more, choose fewer functions, or bound it with --max-size",
      byte_size(size), byte_size(hourly));
}

bool asks_to_stop(int signal) {
  return signal == SIGINT || signal == SIGTERM || signal == SIGHUP || signal == SIGQUIT;
}

std::string name_processes(const std::vector<int>& pids) {
  std::string text;
  for (std::size_t i = 0; i < pids.size() && i < kMostNames; i++) {
    text +=
        fmt::format("{}{} ({})", i == 0 ? "" : ", ", pids[i], file_name(executable_of(pids[i])));
  }
  return pids.size() > kMostNames ? fmt::format("{} and {} more", text, pids.size() - kMostNames)
                                  : text;
}

}  // namespace

Supervisor::Supervisor(int pid, std::string program_name, Parts parts, bool is_rank)
    : pid_(pid), program_name_(std::move(program_name)), parts_(parts), is_rank_(is_rank) {}

Supervisor::~Supervisor() { parts_.listener.shut_down(); }

void Supervisor::report_stacks(const std::string& heading, int pid, bool aloud) {
  const std::string text = heading + describe_stacks(parts_.processes.stacks(pid), parts_.registry);
  parts_.writer.add_crash_report(text);
  if (aloud) log::warn(text);
}

void Supervisor::read_signals() {
  for (signalfd_siginfo info{}; ::read(parts_.signals.fd(), &info, sizeof info) == sizeof info;) {
    const auto signal = static_cast<int>(info.ssi_signo);
    parts_.relay.add(info);
    if (signal == SIGCHLD || signal == SIGPIPE || signal == SIGXFSZ) continue;
    // Whoever sent it may kill us next.
    parts_.processes.checkpoint_now();
    asked_to_stop_ |= asks_to_stop(signal);
    if (signal == SIGINT) stacks_due_ = steady_clock::now() + kTimeToObeyInterrupt;
  }
}

void Supervisor::do_what_is_due() {
  const TimePoint now = steady_clock::now();
  parts_.relay.pass_on_due();
  if (stacks_due_ && *stacks_due_ <= now) {
    stacks_due_.reset();
    if (!outcome_) report_stacks(program_name_ + " is still running after SIGINT", 0);
  }
  if (!size_reported_ && parts_.writer.size() > kLargeTrace) {
    size_reported_ = true;
    log::warn(describe_growth(parts_.writer.size(), now - started_));
  }
  if (const std::string failure = failure_reported_ ? "" : parts_.writer.failure();
      !failure.empty()) {
    failure_reported_ = true;
    parts_.control.page().stopped = 1;
    log::warn(failure);
  }
}

void Supervisor::reap_program() {
  Outcome outcome;
  if (outcome_) return;
  int status = 0;
  const int reaped = ::wait4(pid_, &status, WNOHANG, &outcome.usage);
  if (reaped == pid_ && WIFSTOPPED(status)) return;  // See held_threads.h.
  if (reaped == pid_) outcome.wait_status = status;
  if (reaped == 0 || (reaped < 0 && !has_ended(pid_, outcome.wait_status))) return;
  outcome_ = outcome;
  parts_.relay.program_ended();
  status = outcome.wait_status.value_or(0);
  const int signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
  // A closed pipe is the usual end of a program whose reader has had enough.
  if (signal != 0 && signal != SIGPIPE && !parts_.processes.has_reported_crash(pid_)) {
    // A launcher ends all ranks at once. `info` shows their stacks in groups.
    const bool is_one_of_many = is_rank_ && (asks_to_stop(signal) || signal == SIGKILL);
    report_stacks(
        fmt::format("{} was terminated by signal {}", program_name_, describe_signal(signal)),
        asks_to_stop(signal) ? 0 : pid_, !is_one_of_many);
  }
  parts_.processes.close(pid_);
}

void Supervisor::wait_for_news(std::chrono::milliseconds timeout) {
  pollfd sources[] = {{.fd = parts_.signals.fd(), .events = POLLIN},
                      {.fd = parts_.processes.end_notice_fd(), .events = POLLIN}};
  const int ready = ::poll(sources, std::size(sources), static_cast<int>(timeout.count()));
  if (sources[0].revents != 0) read_signals();
  reap_program();  // Under --keep-pid no signal tells of its end.
  if (!is_rank_) parts_.relay.follow_stop();
  if (sources[1].revents != 0 || ready == 0) parts_.processes.close_ended(/*poll_all=*/ready == 0);
  do_what_is_due();
}

// A child may not have introduced itself yet: it is between fork and its first event, or in exec.
// It still has our variable in its environment.
std::vector<int> Supervisor::descendants() {
  std::vector<int> pids = parts_.processes.live_pids();
  if (pids.empty()) {
    pids = processes_with_variable(socket_variable(parts_.listener.name()), pid_,
                                   /*pids_may_have_wrapped=*/steady_clock::now() - started_ > 1s);
  }
  if (pids.empty()) pids = parts_.processes.live_pids();
  std::erase_if(pids,
                [](int pid) { return planner::is_mpi_launcher(file_name(executable_of(pid))); });
  return pids;
}

void Supervisor::wait_for_descendants() {
  const TimePoint ended = steady_clock::now();
  // After a signal to the whole group, they only need a moment to die of it.
  const bool hurried = std::exchange(asked_to_stop_, false);
  bool announced = false;
  for (std::vector<int> pids = descendants(); !pids.empty() && !leaves_after_finish();
       pids = descendants()) {
    if (asked_to_stop_ || (hurried && steady_clock::now() - ended > kTick)) {
      const std::string gap =
          fmt::format("recording stopped while {} still ran", name_processes(pids));
      parts_.writer.add_gap(gap);
      log::warn(gap + describe_stacks(parts_.processes.stacks(0), parts_.registry));
      return;
    }
    if (!announced && steady_clock::now() - ended > kSilentWait) {
      announced = true;
      log::note(
          fmt::format("{} has ended; waiting for {}, which it started. Ctrl-C stops the recording.",
                      program_name_, name_processes(pids)));
    }
    wait_for_news(announced ? kTick : kShortTick);
  }
}

bool Supervisor::leaves_after_finish() {
  if (parts_.control.page().finished == 0) return false;
  if (!leaving_due_) leaving_due_ = steady_clock::now() + kTimeToEndAfterFinish;
  return steady_clock::now() >= *leaving_due_;
}

void Supervisor::end_recording() {
  parts_.control.page().stopped = 1;
  parts_.listener.shut_down();
  parts_.processes.close_all();
}

Outcome Supervisor::run() {
  parts_.listener.start(std::bind_front(&ProcessTable::serve, &parts_.processes));
  const auto wait = [this] { wait_for_news(parts_.relay.is_idle() ? kTick : kShortTick); };
  while (!outcome_ && !leaves_after_finish()) wait();
  if (!outcome_ && is_rank_) {
    end_recording();
    // A launcher takes the end of a rank's recorder for the end of the rank.
    while (!outcome_) wait();
  }
  if (!outcome_) {
    log::note(
        fmt::format("the recording is finished; {} runs on as process {}", program_name_, pid_));
    outcome_.emplace();
  }
  wait_for_descendants();
  end_recording();
  do_what_is_due();
  return *outcome_;
}

}  // namespace mixtrace::recorder
