#include "recorder/network/server.h"

#include <fmt/core.h>
#include <poll.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include <cerrno>
#include <chrono>
#include <csignal>
#include <filesystem>
#include <list>

#include "recorder/network/sockets.h"
#include "recorder/network/transfer.h"
#include "trace/directory_error.h"
#include "utils/argument_vector.h"
#include "utils/log.h"
#include "utils/text.h"

namespace mixtrace::recorder::network {
namespace {

using namespace std::chrono_literals;
using std::chrono::steady_clock;

constexpr std::uint64_t kDefaultMaxSize = std::uint64_t{64} << 30;
// After its first message a client may be silent for as long as its program runs.
constexpr auto kTimeToBegin = 30s;
// When we are told to stop, a client that has exited may still have data on its way.
constexpr auto kTimeToFinish = 3s;
constexpr int kQuietMilliseconds = 100;
constexpr std::size_t kDescriptorsPerClient = 3;
constexpr std::size_t kSpareDescriptors = 32;
constexpr std::size_t kMostClients = 16384;

std::size_t most_clients() {
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = std::min<rlim_t>(limit.rlim_max, kMostClients * kDescriptorsPerClient);
  ::setrlimit(RLIMIT_NOFILE, &limit);
  const std::size_t usable =
      std::max<rlim_t>(limit.rlim_cur, 2 * kSpareDescriptors) - kSpareDescriptors;
  return usable / kDescriptorsPerClient;
}

class Server {
 public:
  explicit Server(const ServerConfig& config)
      : config_(config),
        store_{.max_size = config.max_size > 0 ? config.max_size : kDefaultMaxSize},
        most_clients_(most_clients()) {
    sigset_t signals;
    sigemptyset(&signals);
    for (const int signal : {SIGINT, SIGTERM, SIGCHLD, SIGPIPE, SIGXFSZ})
      sigaddset(&signals, signal);
    if (std::signal(SIGHUP, SIG_IGN) != SIG_IGN) {  // Not under nohup.
      std::signal(SIGHUP, SIG_DFL);
      sigaddset(&signals, SIGHUP);
    }
    ::sigprocmask(SIG_BLOCK, &signals, &original_mask_);
    signals_ = UniqueFd(::signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK));
    if (!signals_) throw Error("cannot wait for signals", errno_text(errno));
    listener_ = listen_on(config.address.empty() ? "127.0.0.1" : config.address, config.port);
  }

  void run() {
    log::note(
        fmt::format("listening on {}: {}", local_address(listener_.get()),
                    config_.address.empty()
                        ? "loopback only; use --bind ADDRESS to accept other hosts"
                        : "whoever can reach it may store files here, without authentication"));
    while (!is_stopping_) serve_ready(1000);
    const auto deadline = steady_clock::now() + kTimeToFinish;
    while (serve_ready(clients_.empty() ? 0 : kQuietMilliseconds) &&
           steady_clock::now() < deadline) {
    }
    for (Client& client : clients_) refuse(client, "the server is stopping");
  }

 private:
  struct Client {
    Client(UniqueFd accepted, Store& store)
        : socket(std::move(accepted)), address(peer_address(socket.get())), transfer(store) {}

    UniqueFd socket;
    std::string address;
    Transfer transfer;
    steady_clock::time_point connected = steady_clock::now();
  };

  // Returns whether anything was ready.
  bool serve_ready(int timeout) {
    std::vector<pollfd> fds{{signals_.get(), POLLIN},
                            {clients_.size() < most_clients_ ? listener_.get() : -1, POLLIN}};
    for (const Client& client : clients_) fds.push_back({client.socket.get(), POLLIN});
    const bool is_any_ready = ::poll(fds.data(), fds.size(), timeout) > 0;
    auto fd = fds.begin() + 2;
    for (auto client = clients_.begin(); client != clients_.end(); ++fd) {
      const bool goes_on = (fd->revents == 0 || read_from(*client)) && is_in_time(*client);
      client = goes_on ? std::next(client) : clients_.erase(client);
    }
    if (fds[1].revents != 0) accept_clients();
    if (fds[0].revents != 0) read_signals();
    return is_any_ready;
  }

  void read_signals() {
    for (signalfd_siginfo signal{}; ::read(signals_.get(), &signal, sizeof signal) > 0;) {
      is_stopping_ |=
          signal.ssi_signo == SIGINT || signal.ssi_signo == SIGTERM || signal.ssi_signo == SIGHUP;
    }
    while (::waitpid(-1, nullptr, WNOHANG) > 0) {
    }
  }

  void accept_clients() {
    while (clients_.size() < most_clients_) {
      UniqueFd socket(::accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
      if (!socket) return;
      keep_alive(socket.get());
      clients_.emplace_back(std::move(socket), store_);
    }
  }

  static bool is_in_time(Client& client) {
    if (client.transfer.has_begun() || steady_clock::now() - client.connected < kTimeToBegin) {
      return true;
    }
    refuse(client, "it has not begun a transfer");
    return false;
  }

  // Returns whether the connection goes on. One read a turn keeps the clients even.
  bool read_from(Client& client) {
    Transfer& transfer = client.transfer;
    const ssize_t size = ::read(client.socket.get(), buffer_.data(), buffer_.size());
    if (size < 0 && (errno == EAGAIN || errno == EINTR)) return true;
    if (size <= 0) {
      if (transfer.has_begun()) refuse(client, "the connection has ended before the recording");
      return false;
    }
    const bool was_greeted = transfer.is_from_mixtrace();
    try {
      transfer.take({buffer_.data(), static_cast<std::size_t>(size)});
    } catch (const std::exception& error) {
      refuse(client, error.what());
      return false;
    }
    if (!was_greeted) reply(client, wire::kGreeting);
    if (!transfer.is_complete()) return true;
    if (!transfer.directory().empty()) {
      log::note(fmt::format("received {} from {}", transfer.directory(), client.address));
      start_command();
    }
    reply(client, fmt::format("{}{}\n", wire::kStored, transfer.directory()));
    return false;
  }

  // uftrace's client never reads, and its last data would be lost if it closed on a reply.
  static void reply(const Client& client, std::string_view text) {
    if (!client.transfer.is_from_mixtrace()) return;
    ::send(client.socket.get(), text.data(), text.size(), MSG_NOSIGNAL);
  }

  static void refuse(const Client& client, const std::string& reason) {
    const std::string& directory = client.transfer.directory();
    log::warn(fmt::format("dropped the client {}: {}{}", client.address, reason,
                          directory.empty() ? "" : "; " + directory + " is incomplete"));
    reply(client, fmt::format("{}{}\n", wire::kRefused, printable(reason)));
  }

  void start_command() {
    if (config_.command.empty()) return;
    std::vector<std::string> words = config_.command;
    const std::vector<char*> arguments = argument_vector(words);
    posix_spawnattr_t attributes;
    ::posix_spawnattr_init(&attributes);
    ::posix_spawnattr_setsigmask(&attributes, &original_mask_);
    ::posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    const int error =
        ::posix_spawnp(nullptr, arguments[0], nullptr, &attributes, arguments.data(), environ);
    ::posix_spawnattr_destroy(&attributes);
    if (error != 0)
      log::warn(Error("cannot run " + words[0], errno_text(error), "check --run-cmd").what());
  }

  const ServerConfig& config_;
  Store store_;
  const std::size_t most_clients_;
  sigset_t original_mask_{};
  UniqueFd signals_, listener_;
  std::list<Client> clients_;
  std::vector<char> buffer_ = std::vector<char>(std::size_t{256} * 1024);
  bool is_stopping_ = false;
};

}  // namespace

void serve(const ServerConfig& config) {
  Server server(config);
  if (!config.directory.empty()) {
    std::error_code error;
    std::filesystem::create_directories(config.directory, error);
    if (error || ::chdir(config.directory.c_str()) != 0) {
      throw trace::DirectoryError("cannot enter " + config.directory,
                                  errno_text(error ? error.value() : errno),
                                  "choose another directory with -d");
    }
  }
  server.run();
}

}  // namespace mixtrace::recorder::network
