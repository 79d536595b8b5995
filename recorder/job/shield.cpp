#include "recorder/job/shield.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <cerrno>
#include <csignal>

#include "recorder/setup/launch.h"
#include "utils/error.h"

namespace mixtrace::recorder {
namespace {

[[noreturn]] void act_as_front(int recorder, const SignalInbox& signals) {
  int status = 0;
  while (::waitpid(recorder, &status, WNOHANG) == 0) {
    pollfd source{.fd = signals.fd(), .events = POLLIN};
    ::poll(&source, 1, -1);
    for (signalfd_siginfo info{}; ::read(signals.fd(), &info, sizeof info) == sizeof info;) {
      if (info.ssi_signo != SIGCHLD) ::kill(recorder, static_cast<int>(info.ssi_signo));
    }
  }
  ::_exit(WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status));
}

}  // namespace

Shield::Shield() {
  const SignalInbox signals;
  int ends[2] = {-1, -1};
  const int pid = ::pipe2(ends, O_CLOEXEC) == 0 ? ::fork() : -1;
  if (pid < 0) throw Error("cannot start the recorder", errno_text(errno), "check `ulimit -u -n`");
  if (pid > 0) act_as_front(pid, signals);
  ::close(ends[1]);
  front_ = UniqueFd(ends[0]);
}

void Shield::raise(int program_pid) {
  std::signal(SIGTTOU, SIG_IGN);  // We may still write to a terminal.
  ::setpgid(0, 0);
  stop_ = UniqueFd(::eventfd(0, EFD_CLOEXEC));
  if (!stop_) return;
  // A descriptor cannot come to mean another process. Kernels before 5.3 have none to give.
  UniqueFd program(static_cast<int>(::syscall(SYS_pidfd_open, program_pid, 0)));
  watcher_ = std::thread([this, program_pid, program = std::move(program)] {
    pollfd sources[] = {{.fd = front_.get(), .events = POLLIN},
                        {.fd = stop_.get(), .events = POLLIN}};
    while (::poll(sources, std::size(sources), -1) < 0 && errno == EINTR) {
    }
    if (sources[0].revents == 0) return;
    if (program) {
      ::syscall(SYS_pidfd_send_signal, program.get(), SIGKILL, nullptr, 0);
    } else if (siginfo_t info{};
               ::waitid(P_PID, program_pid, &info, WEXITED | WNOHANG | WNOWAIT) == 0) {
      ::kill(program_pid, SIGKILL);
    }
    ::kill(::getpid(), SIGHUP);  // Nobody is left to wait for the program's descendants.
  });
}

Shield::~Shield() {
  if (!watcher_.joinable()) return;
  ::eventfd_write(stop_.get(), 1);
  watcher_.join();
}

}  // namespace mixtrace::recorder
