#include "recorder/system/connection.h"

#include <fmt/core.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "recorder/system/clock.h"

namespace mixtrace::recorder {

std::string random_name() {
  std::uint64_t bits = 0;
  if (::getrandom(&bits, sizeof bits, GRND_NONBLOCK) != sizeof bits) {
    bits = read_clock(CLOCK_REALTIME) ^ static_cast<std::uint64_t>(::getpid()) << 40;
  }
  return fmt::format("{:016x}", bits);
}

void Connection::send_bytes(const void* bytes, std::size_t size, int descriptor) const {
  if (is_letter()) {
    answer_->append(static_cast<const char*>(bytes), size);
    return;
  }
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
      if (is_letter()) throw PeerGone();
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

}  // namespace mixtrace::recorder
