#include "recorder/session/group_witness.h"

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <cerrno>
#include <csignal>
#include <cstring>
#include <string>

#include "recorder/system/proc_files.h"
#include "utils/files.h"

namespace mixtrace::recorder {
namespace {

constexpr const char* kName = "signal-witness";
constexpr int kMillisBetweenLooks = 100, kMillisToAnswer = 5000;

using Sighting = GroupWitness::Sighting;

constexpr std::size_t kMostSightings = 1024;

struct Question {
  int stopped_pid = 0;  // If it is 0, the question is for the sightings.
};

// `pkill mixtrace`, also with -f, must not look like a signal to the group.
void take_own_name() {
  ::prctl(PR_SET_NAME, kName);
  const std::size_t size = read_file("/proc/self/cmdline").value_or("").size();
  if (size > 0) std::strncpy(program_invocation_name, kName, size - 1);
}

// It takes signals as they come, or the kernel would merge two that the program gets one by one.
[[noreturn]] void act_as_witness(int socket, int recorder) {
  sigset_t all;
  ::sigfillset(&all);
  ::sigprocmask(SIG_SETMASK, &all, nullptr);
  const int signals = ::signalfd(-1, &all, SFD_NONBLOCK);
  take_own_name();
  std::vector<Sighting> sightings(1);  // An empty message would look like the end.
  for (Question question;;) {
    pollfd sources[] = {{.fd = socket, .events = POLLIN}, {.fd = signals, .events = POLLIN}};
    ::poll(sources, 2, question.stopped_pid != 0 ? kMillisBetweenLooks : -1);
    for (signalfd_siginfo signal{}; ::read(signals, &signal, sizeof signal) > 0;) {
      if (sightings.size() < kMostSightings)
        sightings.push_back({static_cast<int>(signal.ssi_signo), std::chrono::steady_clock::now()});
    }
    if (sources[0].revents == 0) {
      if (question.stopped_pid != 0 && is_stopped(recorder) && !is_stopped(question.stopped_pid))
        ::kill(recorder, SIGCONT);
    } else if (::recv(socket, &question, sizeof question, 0) != sizeof question) {
      ::_exit(0);
    } else if (question.stopped_pid == 0) {
      ::send(socket, sightings.data(), sightings.size() * sizeof(Sighting), MSG_NOSIGNAL);
      sightings.resize(1);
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

std::vector<Sighting> GroupWitness::take_sightings() const {
  std::vector<Sighting> sightings;
  const auto receive = [&] {
    std::vector<Sighting> answer(kMostSightings);
    const ssize_t size =
        ::recv(socket_.get(), answer.data(), answer.size() * sizeof(Sighting), MSG_DONTWAIT);
    if (size <= 0) return false;
    answer.resize(size / sizeof(Sighting));
    sightings.insert(sightings.end(), answer.begin() + 1, answer.end());
    return true;
  };
  while (receive()) {  // One that came late.
  }
  const Question question;
  pollfd source{.fd = socket_.get(), .events = POLLIN};
  if (::send(socket_.get(), &question, sizeof question, MSG_NOSIGNAL) > 0 &&
      ::poll(&source, 1, kMillisToAnswer) > 0) {
    receive();
  }
  return sightings;
}

bool GroupWitness::wake_us_with(int pid) const {
  const Question question{.stopped_pid = pid};
  return ::send(socket_.get(), &question, sizeof question, MSG_NOSIGNAL) > 0;
}

}  // namespace mixtrace::recorder
