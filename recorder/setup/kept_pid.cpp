#include "recorder/setup/kept_pid.h"

#include <fmt/core.h>
#include <sys/personality.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <cerrno>
#include <csignal>

#include "trace/text_fields.h"
#include "utils/error.h"
#include "utils/files.h"
#include "utils/unique_fd.h"

namespace mixtrace::recorder {
namespace {

// The one message is an exit status; or this, the path, the number of arguments, those and the
// environment, each ending in NUL.
constexpr std::string_view kGo = "go";

void send_last_message(int fd, std::string_view message) {
  while (!message.empty()) {
    const ssize_t count = ::send(fd, message.data(), message.size(), MSG_NOSIGNAL);
    if (count < 0 && errno != EINTR) break;
    if (count > 0) message.remove_prefix(count);
  }
  ::shutdown(fd, SHUT_WR);
}

std::string receive_last_message(int fd) {
  std::string message;
  for (char block[4096];;) {
    const ssize_t count = ::read(fd, block, sizeof block);
    if (count > 0) message.append(block, count);
    if (count == 0 || (count < 0 && errno != EINTR)) return message;
  }
}

}  // namespace

int keep_pid(Config config, const std::function<int(const Config&)>& work) {
  config.kept_pid = ::getpid();
  int ends[2] = {-1, -1};
  const int middle =
      ::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0 ? ::fork() : -1;
  if (middle < 0) throw Error("cannot start the recorder", errno_text(errno));
  const UniqueFd own(ends[middle == 0 ? 1 : 0]);
  ::close(ends[middle == 0 ? 0 : 1]);
  if (middle == 0) {
    if (::fork() != 0) ::_exit(0);
    config.kept_pid_socket = own.get();
    const int status = work(config);
    send_last_message(own.get(), std::to_string(status));
    return status;
  }
  ::waitpid(middle, nullptr, 0);

  const std::string message = receive_last_message(own.get());
  std::string_view rest = message;
  if (const std::string_view first = trace::take_until(rest, '\0'); first != kGo) {
    if (const std::optional<int> status = trace::parse_number<int>(first)) return *status;
    throw Error("cannot start the recorder", "its process has died", "check `ulimit -u`");
  }
  const auto take = [&] { return const_cast<char*>(trace::take_until(rest, '\0').data()); };
  const std::string path = take();
  std::vector<char*> arguments(std::stoul(take())), environment;
  for (char*& argument : arguments) argument = take();
  while (!rest.empty()) environment.push_back(take());
  arguments.push_back(nullptr);
  environment.push_back(nullptr);
  if (config.no_randomize_addresses) ::personality(::personality(0xffffffff) | ADDR_NO_RANDOMIZE);
  ::execve(path.c_str(), arguments.data(), environment.data());
  throw Error("cannot run " + path, errno_text(errno), "check that it runs without mixtrace");
}

void release_kept_process(const Config& config, const std::string& path,
                          const std::vector<std::string>& arguments,
                          const std::vector<std::string>& environment) {
  std::string message = fmt::format("{1}{0}{2}{0}{3}{0}", '\0', kGo, path, arguments.size());
  for (const std::string& argument : arguments) (message += argument) += '\0';
  for (const std::string& variable : environment) (message += variable) += '\0';
  send_last_message(config.kept_pid_socket, message);
}

// See proc(5): after the name comes the state, and the last field of a zombie is its status.
bool has_ended(int pid, std::optional<int>& wait_status) {
  const std::optional<std::string> stat = read_file(fmt::format("/proc/{}/stat", pid));
  if (!stat || stat->empty()) return ::kill(pid, 0) != 0 && errno == ESRCH;
  std::string_view rest = std::string_view(*stat).substr(stat->rfind(')') + 2);
  std::vector<std::string_view> fields;
  while (!rest.empty()) fields.push_back(trace::take_until(rest, ' '));
  constexpr std::size_t kThreads = 17, kStatus = 49;
  // The first thread is a zombie also while the others run on.
  if (fields.size() <= kStatus || fields[0] != "Z" || fields[kThreads] != "1") return false;
  wait_status = trace::parse_number<int>(trace::take_until(fields[kStatus], '\n'));
  return true;
}

}  // namespace mixtrace::recorder
