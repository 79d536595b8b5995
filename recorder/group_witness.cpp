#include "recorder/group_witness.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <cerrno>
#include <csignal>
#include <cstring>
#include <string>

#include "utils/files.h"

namespace mixtrace::recorder {
namespace {

constexpr const char* kName = "signal-witness";
constexpr int kMillisBetweenLooks = 100, kMillisToAnswer = 5000;

// One of the two is set.
struct Question {
  int signal = 0;
  int stopped_pid = 0;
};

// `pkill mixtrace`, also with -f, must not look like a signal to the group.
void take_own_name() {
  ::prctl(PR_SET_NAME, kName);
  const std::size_t size = read_file("/proc/self/cmdline").value_or("").size();
  if (size > 0) std::strncpy(program_invocation_name, kName, size - 1);
}

bool is_stopped(int pid) {
  const std::string stat = read_file(fmt::format("/proc/{}/stat", pid)).value_or("");
  const std::size_t end_of_name = stat.rfind(") ");
  return end_of_name != std::string::npos && stat[end_of_name + 2] == 'T';
}

bool take_pending(int signal) {
  sigset_t one;
  ::sigemptyset(&one);
  ::sigaddset(&one, signal);
  const timespec at_once{};
  return ::sigtimedwait(&one, nullptr, &at_once) == signal;
}

[[noreturn]] void act_as_witness(int socket, int recorder) {
  sigset_t all;
  ::sigfillset(&all);
  ::sigprocmask(SIG_SETMASK, &all, nullptr);
  take_own_name();
  for (Question question;;) {
    pollfd source{.fd = socket, .events = POLLIN};
    if (::poll(&source, 1, question.stopped_pid != 0 ? kMillisBetweenLooks : -1) <= 0) {
      if (is_stopped(recorder) && !is_stopped(question.stopped_pid)) ::kill(recorder, SIGCONT);
    } else if (::recv(socket, &question, sizeof question, 0) != sizeof question) {
      ::_exit(0);
    } else if (question.signal != 0) {
      const bool answer = take_pending(question.signal);
      ::send(socket, &answer, sizeof answer, MSG_NOSIGNAL);
    }
  }
}

}  // namespace

GroupWitness::GroupWitness() {
  int ends[2] = {-1, -1};
  if (::socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0) return;
  socket_ = UniqueFd(ends[0]);
  const UniqueFd theirs(ends[1]);
  const int recorder = ::getpid();
  // A fork that a debugger does not see, so one that follows the first child gets to the program.
  pid_ = static_cast<int>(::syscall(SYS_clone, CLONE_UNTRACED | SIGCHLD, 0, 0, 0, 0));
  if (pid_ != 0) return;
  socket_ = UniqueFd();
  act_as_witness(theirs.get(), recorder);
}

GroupWitness::~GroupWitness() {
  if (pid_ <= 0) return;
  ::kill(pid_, SIGKILL);
  ::waitpid(pid_, nullptr, 0);
}

bool GroupWitness::has_had(int signal) const {
  bool answer = false;
  while (::recv(socket_.get(), &answer, sizeof answer, MSG_DONTWAIT) > 0) {  // One that came late.
  }
  const Question question{.signal = signal};
  pollfd source{.fd = socket_.get(), .events = POLLIN};
  return ::send(socket_.get(), &question, sizeof question, MSG_NOSIGNAL) > 0 &&
         ::poll(&source, 1, kMillisToAnswer) > 0 &&
         ::recv(socket_.get(), &answer, sizeof answer, 0) > 0 && answer;
}

bool GroupWitness::wake_us_with(int pid) const {
  const Question question{.stopped_pid = pid};
  return ::send(socket_.get(), &question, sizeof question, MSG_NOSIGNAL) > 0;
}

}  // namespace mixtrace::recorder
