#include "recorder/services/agent.h"

#include <fmt/core.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <cerrno>
#include <vector>

#include "recorder/system/connection.h"
#include "utils/error.h"

namespace mixtrace::recorder {
namespace {

namespace wire = compat::agent;

constexpr std::size_t kMostAgentClients = 64;
// For the rest of a message that has begun, and for an answer.
constexpr timeval kAgentPatience{.tv_sec = 2, .tv_usec = 0};
constexpr timeval kClientPatience{.tv_sec = 60, .tv_usec = 0};

void send_message(const Connection& connection, const wire::Message& message) {
  const std::string bytes = message.framed();
  connection.send_bytes(bytes.data(), bytes.size());
}

wire::Message receive_message(const Connection& connection) {
  const auto header = connection.receive<wire::Header>();
  if (!header.is_valid()) throw PeerGone();
  wire::Message message{header.type, std::string(header.length, '\0')};
  connection.receive_bytes(message.body.data(), message.body.size());
  return message;
}

// Calls bind or connect.
bool use_address(int (*call)(int, const sockaddr*, socklen_t), int fd, const std::string& path) {
  sockaddr_un address{.sun_family = AF_UNIX};
  path.copy(address.sun_path, sizeof address.sun_path - 1);
  return call(fd, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
}

bool is_same_user(int fd) {
  ucred peer{};
  socklen_t size = sizeof peer;
  return ::getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == ::geteuid();
}

void set_patience(int fd, const timeval& patience) {
  ::setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
  ::setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
}

// Answers one message. Returns whether more may come.
bool serve_request(int fd, const Agent::Apply& apply) {
  const Connection connection(fd, 0);
  try {
    const wire::Message request = receive_message(connection);
    send_message(connection, wire::answer(request, apply));
    return request.type != wire::kClose;
  } catch (const PeerGone&) {
    return false;
  }
}

}  // namespace

// All users share it, like /tmp itself.
void prepare_agent_directory() {
  const std::string what = fmt::format("cannot start the agent in {}", wire::kDirectory);
  if (::mkdir(wire::kDirectory, 0700) == 0) ::chmod(wire::kDirectory, 01777);
  struct stat status {};
  if (::lstat(wire::kDirectory, &status) == 0 && !S_ISDIR(status.st_mode)) {
    throw Error(what, "that is not a directory", "move it away");
  }
  if (::access(wire::kDirectory, W_OK | X_OK) != 0) {
    throw Error(what, errno_text(errno), fmt::format("run `chmod 1777 {}`", wire::kDirectory));
  }
}

// Callers wait for the path to appear, so the socket gets it only once it listens.
Agent::Agent(int pid, Apply apply)
    : path_(wire::socket_path(pid)),
      apply_(std::move(apply)),
      listening_(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)),
      stop_(::eventfd(0, EFD_CLOEXEC)) {
  const std::string draft = fmt::format("{}/.{}", wire::kDirectory, random_name());
  // On Linux the file takes its mode from the socket.
  if (!listening_ || !stop_ || ::fchmod(listening_.get(), 0600) != 0 ||
      !use_address(::bind, listening_.get(), draft) || ::listen(listening_.get(), SOMAXCONN) != 0 ||
      ::rename(draft.c_str(), path_.c_str()) != 0) {
    const int cause = errno;
    ::unlink(draft.c_str());
    throw Error("cannot start the agent at " + path_, errno_text(cause),
                "remove that file if another user left it");
  }
  thread_ = std::thread([this] { run(); });
}

Agent::~Agent() {
  ::unlink(path_.c_str());
  ::eventfd_write(stop_.get(), 1);
  thread_.join();
}

void Agent::run() const {
  std::vector<UniqueFd> clients;
  for (;;) {
    std::vector<pollfd> sources = {{stop_.get(), POLLIN, 0}, {listening_.get(), POLLIN, 0}};
    for (const UniqueFd& client : clients) sources.push_back({client.get(), POLLIN, 0});
    if (::poll(sources.data(), sources.size(), -1) < 0) continue;
    if (sources[0].revents != 0) return;
    for (std::size_t i = clients.size(); i-- > 0;) {
      if (sources[2 + i].revents != 0 && !serve_request(clients[i].get(), apply_)) {
        clients.erase(clients.begin() + static_cast<std::ptrdiff_t>(i));
      }
    }
    if (sources[1].revents == 0) continue;
    UniqueFd client(::accept4(listening_.get(), nullptr, nullptr, SOCK_CLOEXEC));
    if (!client || !is_same_user(client.get())) continue;
    set_patience(client.get(), kAgentPatience);
    if (clients.size() == kMostAgentClients) clients.erase(clients.begin());
    clients.push_back(std::move(client));
  }
}

void send_to_agent(int pid, const compat::FilterChange& change) {
  const std::string what = fmt::format("cannot reach the agent of process {}", pid);
  const char* const as_its_user = "run this as the user who started the recording";
  const UniqueFd fd(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  set_patience(fd.get(), kClientPatience);
  if (!use_address(::connect, fd.get(), wire::socket_path(pid))) {
    const int cause = errno;
    throw Error(
        what, wire::socket_path(pid) + ": " + errno_text(cause),
        cause == EACCES ? as_its_user : "record with -g, and give the id of the program itself");
  }
  if (!is_same_user(fd.get())) throw Error(what, "it belongs to another user", as_its_user);

  try {
    for (const Connection connection(fd.get(), pid);
         const wire::Message& message : wire::encode(change)) {
      send_message(connection, message);
      if (receive_message(connection).type != wire::kOk) {
        throw Error(fmt::format("cannot change the filters of process {}", pid),
                    "its agent has refused", "see the messages of the recording");
      }
    }
  } catch (const PeerGone&) {
    throw Error(what, "it does not answer", "check that the program is still running");
  }
}

}  // namespace mixtrace::recorder
