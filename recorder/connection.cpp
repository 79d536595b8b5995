#include "recorder/connection.h"

#include <fmt/core.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <cerrno>
#include <cstring>

#include "recorder/clock.h"
#include "utils/error.h"
#include "utils/log.h"

namespace mixtrace::recorder {

std::string random_name() {
  std::uint64_t bits = 0;
  if (::getrandom(&bits, sizeof bits, GRND_NONBLOCK) != sizeof bits) {
    bits = read_clock(CLOCK_REALTIME) ^ static_cast<std::uint64_t>(::getpid()) << 40;
  }
  return fmt::format("{:016x}", bits);
}

void Connection::send_bytes(const void* bytes, std::size_t size, int descriptor) const {
  alignas(cmsghdr) char control[CMSG_SPACE(sizeof descriptor)] = {};
  iovec rest{.iov_base = const_cast<void*>(bytes), .iov_len = size};
  msghdr message{};
  message.msg_iov = &rest;
  message.msg_iovlen = 1;
  if (descriptor >= 0) {
    message.msg_control = control;
    message.msg_controllen = sizeof control;
    cmsghdr* header = CMSG_FIRSTHDR(&message);
    header->cmsg_len = CMSG_LEN(sizeof descriptor);
    header->cmsg_level = SOL_SOCKET;
    header->cmsg_type = SCM_RIGHTS;
    std::memcpy(CMSG_DATA(header), &descriptor, sizeof descriptor);
  }
  while (rest.iov_len > 0) {
    const ssize_t count = ::sendmsg(fd_, &message, MSG_NOSIGNAL);
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) throw PeerGone();
    rest = {static_cast<char*>(rest.iov_base) + count, rest.iov_len - count};
    message.msg_controllen = 0;
  }
}

void Connection::receive_bytes(void* bytes, std::size_t size) const {
  for (char* next = static_cast<char*>(bytes); size > 0;) {
    if (unread_.empty()) {
      const ssize_t received = ::recv(fd_, buffer_.data(), buffer_.size(), 0);
      if (received < 0 && errno == EINTR) continue;
      if (received <= 0) throw PeerGone();
      unread_ = {buffer_.data(), static_cast<std::size_t>(received)};
    }
    const std::size_t count = unread_.copy(next, size);
    unread_.remove_prefix(count);
    next += count;
    size -= count;
  }
}

Listener::Listener()
    : name_("mixtrace-" + random_name()),
      fd_(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)) {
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

void Listener::accept_one(const std::function<void(const Connection&)>& serve) {
  workers_.remove_if([](Worker& worker) {
    if (!worker.done) return false;
    worker.thread.join();
    return true;
  });
  UniqueFd fd(::accept4(fd_.get(), nullptr, nullptr, SOCK_CLOEXEC));
  ucred peer{};
  socklen_t size = sizeof peer;
  if (!fd || ::getsockopt(fd.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0 ||
      peer.uid != ::geteuid())
    return;

  Worker& worker = workers_.emplace_back();
  worker.fd = std::move(fd);
  const auto work = [&worker, serve, pid = peer.pid] {
    try {
      serve(Connection(worker.fd.get(), pid));
    } catch (const PeerGone&) {
      log::debug(fmt::format("process {} ended during a request", pid));
    } catch (const std::exception& error) {
      log::warn(error.what());
    }
    ::shutdown(worker.fd.get(), SHUT_RDWR);
    worker.done = true;
  };
  try {
    worker.thread = std::thread(work);
  } catch (const std::system_error&) {
    work();  // At the limit on threads.
    workers_.pop_back();
  }
}

void Listener::shut_down() {
  fd_ = UniqueFd();
  for (Worker& worker : workers_) {
    ::shutdown(worker.fd.get(), SHUT_RDWR);
    worker.thread.join();
  }
  workers_.clear();
}

}  // namespace mixtrace::recorder
