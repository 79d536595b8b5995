#include "recorder/system/listener.h"

#include <fmt/core.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <cerrno>
#include <chrono>
#include <system_error>
#include <utility>

#include "recorder/system/limits.h"
#include "utils/error.h"
#include "utils/log.h"

namespace mixtrace::recorder {
namespace {

constexpr int kMostIdle = 4;
constexpr std::chrono::milliseconds kRetry{1};

}  // namespace

Listener::Listener(Mailroom& mailroom)
    : name_("mixtrace-" + random_name()),
      fd_(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0)),
      mailroom_(mailroom) {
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
  if (!add_worker(socket_crew_)) {
    throw Error("cannot start a thread to serve the traced program", errno_text(EAGAIN),
                "raise `ulimit -u`");
  }
  if (add_worker(mail_crew_)) mailroom_.open();  // Else all requests take the socket.
}

bool Listener::add_worker(Crew& crew) {
  crew.workers.remove_if([](Worker& worker) {
    if (worker.has_ended) worker.thread.join();
    return worker.has_ended;
  });
  if (crew.workers.size() >= most_requests_at_once()) return false;
  Worker& worker = crew.workers.emplace_back();
  try {
    worker.thread = std::thread([this, &crew, &worker] { work(crew, worker); });
  } catch (const std::system_error&) {
    crew.workers.pop_back();
    return false;
  }
  crew.idle_count++;
  return true;
}

void Listener::work(Crew& crew, Worker& worker) {
  Lock lock(mutex_);
  while (!is_shut_ && crew.idle_count <= kMostIdle) (this->*crew.serve_next)(worker, lock);
  crew.idle_count--;
  worker.has_ended = true;
}

void Listener::serve_as_busy(Crew& crew, Lock& lock, const std::function<void()>& serve) {
  // At the limit on threads or descriptors, the next request waits for this one.
  if (--crew.idle_count == 0) add_worker(crew);
  lock.unlock();
  serve();
  lock.lock();
  crew.idle_count++;
}

void Listener::serve_next_peer(Worker& worker, Lock& lock) {
  lock.unlock();
  UniqueFd peer(::accept4(fd_.get(), nullptr, nullptr, SOCK_CLOEXEC));
  if (!peer && errno != EINVAL) std::this_thread::sleep_for(kRetry);  // Out of descriptors.
  lock.lock();
  if (!peer || is_shut_) return;
  worker.peer = std::move(peer);
  serve_as_busy(socket_crew_, lock, [&] { serve_peer(worker.peer.get()); });
  worker.peer = UniqueFd();
}

void Listener::serve_next_letter(Worker& /*worker*/, Lock& lock) {
  lock.unlock();
  const std::optional<Mailroom::Letter> letter = mailroom_.take();
  lock.lock();
  if (!letter || is_shut_) return;
  serve_as_busy(mail_crew_, lock, [&] {
    std::string answer;
    serve_request(Connection(letter->request, answer));
    mailroom_.answer(*letter, answer);
  });
}

void Listener::serve_peer(int fd) {
  ucred peer{};
  socklen_t size = sizeof peer;
  if (::getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == ::geteuid())
    serve_request(Connection(fd, peer.pid));
}

void Listener::serve_request(const Connection& connection) {
  try {
    serve_(connection);
  } catch (const PeerGone&) {
    log::debug(fmt::format("process {} ended during a request", connection.pid()));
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
    for (const Worker& worker : socket_crew_.workers) {
      if (worker.peer) ::shutdown(worker.peer.get(), SHUT_RDWR);
    }
  }
  mailroom_.close();
  for (Crew* crew : {&socket_crew_, &mail_crew_}) {
    for (Worker& worker : crew->workers) worker.thread.join();
    crew->workers.clear();
  }
  fd_ = UniqueFd();
}

}  // namespace mixtrace::recorder
