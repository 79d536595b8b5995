#include "cmds/pager.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>

#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <string_view>

#include "utils/log.h"

namespace mixtrace::cmds {
namespace {

constexpr const char* kDefaultPager = "if command -v less >/dev/null; then less -FRX; else cat; fi";

// PAGER is a shell command. The shell outlives a Ctrl-C meant for the pager, and shows the text
// itself if the pager cannot be run. For a plain PAGER=less, LESS lets the colours through.
constexpr const char* kPagerScript = R"(trap : INT QUIT
export LESS="${LESS-FRX}"
eval "$1"
case $? in 126 | 127) exec cat ;; esac)";

}  // namespace

Pager::Pager() {
  const char* command = std::getenv("PAGER");
  if (command == nullptr) command = kDefaultPager;
  const std::string_view text = command;
  if (text.find_first_not_of(" \t") == text.npos || text == "cat") return;

  int ends[2];
  if (::pipe2(ends, O_CLOEXEC) != 0) return;
  const UniqueFd read_end(ends[0]);
  UniqueFd write_end(ends[1]);

  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  ::posix_spawn_file_actions_adddup2(&actions, read_end.get(), STDIN_FILENO);
  const char* argv[] = {"sh", "-c", kPagerScript, "mixtrace: PAGER", command, nullptr};
  const int error =
      ::posix_spawn(&pid_, "/bin/sh", &actions, nullptr, const_cast<char**>(argv), environ);
  ::posix_spawn_file_actions_destroy(&actions);
  if (error != 0) return;

  pipe_ = std::move(write_end);
  log::hold();
  // Dying first would leave the pager and the user's shell to fight over the terminal.
  on_signal_.emplace([this] { finish(); });
}

Pager::~Pager() {
  if (!pipe_) return;
  const auto interrupt = std::signal(SIGINT, SIG_IGN);  // From here on, Ctrl-C is the pager's.
  finish();
  std::signal(SIGINT, interrupt);
  log::release();
}

// Also runs in a signal handler. The descriptor stays valid for threads that still write to it.
void Pager::finish() const {
  const UniqueFd nowhere(::open("/dev/null", O_WRONLY | O_CLOEXEC));
  if (::dup2(nowhere.get(), pipe_.get()) < 0) ::close(pipe_.get());
  while (::waitpid(pid_, nullptr, 0) < 0 && errno == EINTR) {
  }
}

}  // namespace mixtrace::cmds
