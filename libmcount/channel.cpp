#include "libmcount/channel.h"

#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/un.h>

#include <unistd.h>
#include <cerrno>

namespace mixtrace::runtime {
namespace {

constinit sockaddr_un address{};
constinit std::size_t address_size = 0;

}  // namespace

bool set_socket_name(const char* name) {
  std::size_t length = 0;
  while (name[length] != '\0' && name[length] != ',') length++;  // See protocol/launchers.h.
  if (length == 0 || length >= sizeof address.sun_path) return false;
  address.sun_family = AF_UNIX;
  for (std::size_t i = 0; i < length; i++) address.sun_path[i + 1] = name[i];
  address_size = offsetof(sockaddr_un, sun_path) + 1 + length;
  return true;
}

Channel::Channel(protocol::RequestType type, std::uint32_t sender, bool needs_socket)
    : request_{.type = type, .process = sender},
      uses_mail_(!needs_socket && protocol::goes_by_mail(type) && prefers_mail()) {
  if (!uses_mail_) connect();
}

void Channel::connect() {
  fd_ = static_cast<int>(system_call(SYS_socket, AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  if (fd_ < 0) return;
  long result = 0;
  do {
    result = system_call(SYS_connect, fd_, &address, address_size);
  } while (result == -EINTR);
  // Once the recorder is gone anyone may take its name, and a plan is code that we would run.
  ucred peer{};
  socklen_t size = sizeof peer;
  if (result < 0 || system_call(SYS_getsockopt, fd_, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0 ||
      (peer.uid != 0 && peer.uid != system_call(SYS_geteuid))) {
    fail();
  }
  send(request_);
}

// Each question is a letter of its own. Where no box is to be had, the socket takes over.
bool Channel::has_letter() {
  if (uses_mail_ && !letter_.has_box() && !letter_.begin(request_)) {
    uses_mail_ = false;
    connect();
  }
  return uses_mail_;
}

Channel::~Channel() { fail(); }

bool Channel::fail() {
  if (fd_ >= 0) system_call(SYS_close, fd_);
  fd_ = -1;
  letter_.drop();
  uses_mail_ = false;
  return false;
}

void Channel::set_timeout(int seconds) {
  const timeval limit{.tv_sec = seconds, .tv_usec = 0};
  system_call(SYS_setsockopt, fd_, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);
}

bool Channel::send(const void* bytes, std::size_t size) {
  if (has_letter()) return letter_.write(bytes, size) || fail();
  const char* next = static_cast<const char*>(bytes);
  while (size > 0) {
    const long count = system_call(SYS_sendto, fd_, next, size, MSG_NOSIGNAL, nullptr, 0);
    if (count == -EINTR) continue;
    if (count <= 0) return fail();
    next += count;
    size -= count;
  }
  return fd_ >= 0;
}

bool Channel::receive(void* bytes, std::size_t size) {
  if (has_letter()) return letter_.read(bytes, size) || fail();
  char* next = static_cast<char*>(bytes);
  while (size > 0) {
    const long count = system_call(SYS_recvfrom, fd_, next, size, MSG_WAITALL, nullptr, nullptr);
    if (count == -EINTR) continue;
    if (count <= 0) return fail();
    next += count;
    size -= count;
  }
  return fd_ >= 0;
}

void* Channel::receive_mapping(void* bytes, std::size_t size, std::size_t& mapping_size) {
  alignas(cmsghdr) char control[CMSG_SPACE(sizeof(int))] = {};
  iovec data{.iov_base = bytes, .iov_len = size};
  msghdr message{};
  message.msg_iov = &data;
  message.msg_iovlen = 1;
  message.msg_control = control;
  message.msg_controllen = sizeof control;
  long count = 0;
  do {
    count = system_call(SYS_recvmsg, fd_, &message, MSG_WAITALL | MSG_CMSG_CLOEXEC);
  } while (count == -EINTR);
  if (count < 0 || message.msg_controllen < CMSG_LEN(sizeof(int))) return nullptr;

  int fd = -1;
  __builtin_memcpy(&fd, control + CMSG_LEN(0), sizeof fd);
  void* mapping = nullptr;
  if (mapping_size == 0) mapping_size = system_call(SYS_lseek, fd, 0, SEEK_END);
  if (count == static_cast<long>(size)) {
    mapping = map_memory(0, mapping_size, PROT_READ | PROT_WRITE, MAP_SHARED, fd);
  }
  system_call(SYS_close, fd);
  if (mapping != nullptr) system_call(SYS_madvise, mapping, mapping_size, MADV_DONTDUMP);
  return mapping;
}

}  // namespace mixtrace::runtime
