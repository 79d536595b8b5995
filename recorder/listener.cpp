#include "recorder/listener.h"

#include <fmt/core.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <cerrno>
#include <chrono>
#include <system_error>
#include <utility>

#include "recorder/limits.h"
#include "utils/error.h"
#include "utils/log.h"

namespace mixtrace::recorder {
namespace {

constexpr int kMostIdle = 4;
constexpr std::chrono::milliseconds kRetry{1};

}  // namespace

Listener::Listener()
    : name_("mixtrace-" + random_name()), fd_(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
  sockaddr_un address{.sun_family = AF_UNIX};
  name_.copy(address.sun_path + 1, name_.size());
  const auto size = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + name_.size());
  if (!fd_ || ::bind(fd_.get(), reinterpret_cast<const sockaddr*>(&address), size) != 0 ||
      ::listen(fd_.get(), SOMAXCONN) != 0) {
    throw Error("cannot open a socket for the traced program", errno_text(errno),
                "allow Unix sockets in this sandbox, or raise `ulimit -n`");
  }
}

Listener::~Listener() { shut_down(); }

void Listener::start(Serve serve) {
  serve_ = std::move(serve);
  const std::lock_guard lock(mutex_);
  if (!add_worker()) {
    throw Error("cannot start a thread to serve the traced program", errno_text(EAGAIN),
                "raise `ulimit -u`");
  }
}

bool Listener::add_worker() {
  workers_.remove_if([](Worker& worker) {
    if (worker.has_ended) worker.thread.join();
    return worker.has_ended;
  });
  if (workers_.size() >= most_requests_at_once()) return false;
  Worker& worker = workers_.emplace_back();
  try {
    worker.thread = std::thread([this, &worker] { work(worker); });
  } catch (const std::system_error&) {
    workers_.pop_back();
    return false;
  }
  idle_count_++;
  return true;
}

void Listener::work(Worker& worker) {
  std::unique_lock lock(mutex_);
  while (!is_shut_ && idle_count_ <= kMostIdle) {
    lock.unlock();
    UniqueFd peer(::accept4(fd_.get(), nullptr, nullptr, SOCK_CLOEXEC));
    if (!peer && errno != EINVAL) std::this_thread::sleep_for(kRetry);  // Out of descriptors.
    lock.lock();
    if (!peer || is_shut_) continue;
    worker.peer = std::move(peer);
    // At the limit on threads or descriptors, the next request waits for this one.
    if (--idle_count_ == 0) add_worker();
    lock.unlock();
    serve_peer(worker.peer.get());
    lock.lock();
    worker.peer = UniqueFd();
    idle_count_++;
  }
  idle_count_--;
  worker.has_ended = true;
}

void Listener::serve_peer(int fd) {
  ucred peer{};
  socklen_t size = sizeof peer;
  if (::getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0 || peer.uid != ::geteuid())
    return;
  try {
    serve_(Connection(fd, peer.pid));
  } catch (const PeerGone&) {
    log::debug(fmt::format("process {} ended during a request", peer.pid));
  } catch (const std::exception& error) {
    const std::lock_guard lock(mutex_);
    if (failures_.insert(error.what()).second) log::warn(error.what());
  }
}

void Listener::shut_down() {
  {
    const std::lock_guard lock(mutex_);
    if (std::exchange(is_shut_, true)) return;
    ::shutdown(fd_.get(), SHUT_RDWR);  // Each accept now fails with EINVAL.
    for (const Worker& worker : workers_) {
      if (worker.peer) ::shutdown(worker.peer.get(), SHUT_RDWR);
    }
  }
  for (Worker& worker : workers_) worker.thread.join();
  workers_.clear();
  fd_ = UniqueFd();
}

}  // namespace mixtrace::recorder
