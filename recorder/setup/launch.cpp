#include "recorder/setup/launch.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/personality.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include <algorithm>
#include <cerrno>
#include <vector>

#include "protocol/messages.h"
#include "recorder/setup/kept_pid.h"
#include "utils/argument_vector.h"
#include "utils/error.h"

namespace mixtrace::recorder {
namespace {

using Strings = std::vector<std::string>;

// With a separator, `value` goes in front of what the variable holds.
void set_variable(Strings& environment, const std::string& name, const std::string& value,
                  char separator = 0) {
  const std::string prefix = name + '=';
  const auto found =
      std::find_if(environment.begin(), environment.end(),
                   [&](const std::string& entry) { return entry.starts_with(prefix); });
  if (found == environment.end()) {
    environment.push_back(prefix + value);
  } else if (separator == 0) {
    *found = prefix + value;
  } else {
    found->insert(prefix.size(), value + separator);
  }
}

// LD_PRELOAD has no way to quote its separators.
std::string preload_name(const std::string& runtime) {
  if (runtime.find_first_of(" :") == std::string::npos) return runtime;
  static const UniqueFd fd(::open(runtime.c_str(), O_RDONLY | O_CLOEXEC));
  return fmt::format("/proc/{}/fd/{}", ::getpid(), fd.get());
}

bool links_address_sanitizer(const Program& program) {
  if (program.file == nullptr) return false;
  const std::span<const std::string_view> needed = program.file->elf().needed();
  return std::any_of(needed.begin(), needed.end(), [](std::string_view name) {
    return name.starts_with("libasan.") || name.starts_with("libclang_rt.asan");
  });
}

Strings traced_environment(const Config& config, const Program& program, const std::string& runtime,
                           const std::string& socket_name) {
  Strings environment;
  for (char** entry = environ; *entry != nullptr; entry++) environment.emplace_back(*entry);
  std::erase(environment, protocol::kFillerEntry);
  if (std::getenv("LD_PRELOAD") != nullptr) environment.emplace_back(protocol::kFillerEntry);
  set_variable(environment, "LD_PRELOAD", preload_name(runtime), ':');
  set_variable(environment, protocol::kSocketVariable, socket_name);
  if (config.no_plt_bind) set_variable(environment, "LD_BIND_NOT", "1");
  // The runtime's default options say the same, but the program may have its own.
  if (links_address_sanitizer(program))
    set_variable(environment, "ASAN_OPTIONS", "verify_asan_link_order=0", ':');
  return environment;
}

}  // namespace

SignalInbox::SignalInbox() {
  sigset_t signals;
  ::sigemptyset(&signals);
  for (const int number : {SIGCHLD, SIGHUP,  SIGINT,  SIGQUIT,   SIGTERM, SIGUSR1, SIGUSR2,
                           SIGALRM, SIGPIPE, SIGXFSZ, SIGXCPU,   SIGPWR,  SIGTSTP, SIGCONT,
                           SIGTTIN, SIGTTOU, SIGABRT, SIGVTALRM, SIGPROF, SIGIO,   SIGSTKFLT}) {
    ::sigaddset(&signals, number);
  }
  for (int number = SIGRTMIN; number <= SIGRTMAX; number++) ::sigaddset(&signals, number);
  ::sigprocmask(SIG_BLOCK, &signals, &original_mask_);
  // Were SIGCHLD ignored, the program's exit status would be thrown away.
  const struct sigaction default_action {};
  ::sigaction(SIGCHLD, &default_action, &original_child_action_);
  fd_ = UniqueFd(::signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK));
}

SignalInbox::~SignalInbox() {
  signalfd_siginfo unread{};
  while (::read(fd_.get(), &unread, sizeof unread) > 0) {
  }
  restore();
}

void SignalInbox::restore() const {
  ::sigaction(SIGCHLD, &original_child_action_, nullptr);
  ::sigprocmask(SIG_SETMASK, &original_mask_, nullptr);
}

std::string socket_variable(const std::string& socket_name) {
  return fmt::format("{}={}", protocol::kSocketVariable, socket_name);
}

int launch(const Config& config, const Program& program, Invocation invocation,
           const std::string& runtime, const std::string& socket_name, const SignalInbox& signals) {
  std::string address = invocation.is_traced ? socket_name : "";
  if (!invocation.handover.empty()) address += ',' + invocation.handover;
  Strings environment = traced_environment(config, program, runtime, address);
  for (const std::string& variable : invocation.variables) {
    const std::size_t equals = variable.find('=');
    set_variable(environment, variable.substr(0, equals), variable.substr(equals + 1));
  }
  if (config.kept_pid != 0) {
    release_kept_process(config, program.path, invocation.arguments, environment);
    return config.kept_pid;
  }
  const std::vector<char*> argv = argument_vector(invocation.arguments),
                           envp = argument_vector(environment);

  // The pipe closes unwritten if exec succeeds.
  int ends[2] = {-1, -1};
  const int pid = ::pipe2(ends, O_CLOEXEC) == 0 ? ::fork() : -1;
  int error = errno;
  const UniqueFd reading(ends[0]);
  if (const UniqueFd writing(ends[1]); pid == 0) {
    signals.restore();
    if (config.no_randomize_addresses) ::personality(::personality(0xffffffff) | ADDR_NO_RANDOMIZE);
    ::execve(program.path.c_str(), argv.data(), envp.data());
    error = errno;
    ::_exit(::write(writing.get(), &error, sizeof error) < 0 ? 126 : 127);
  }
  if (pid > 0 && ::read(reading.get(), &error, sizeof error) != sizeof error) return pid;
  if (pid > 0) ::waitpid(pid, nullptr, 0);
  throw Error("cannot run " + program.path, errno_text(error),
              error == ENOENT ? "check that its interpreter exists"
                              : "check that it runs without mixtrace");
}

}  // namespace mixtrace::recorder
