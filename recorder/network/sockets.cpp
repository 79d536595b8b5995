#include "recorder/network/sockets.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>

#include <cerrno>
#include <memory>

#include "utils/error.h"

namespace mixtrace::recorder::network {
namespace {

constexpr timeval kConnectionTimeout{.tv_sec = 20};

template <typename Value>
void set_option(int socket, int level, int name, const Value& value) {
  ::setsockopt(socket, level, name, &value, sizeof value);
}

// The first socket for which `use` succeeds. IPv4 comes first, since uftrace has nothing else.
template <typename Use>
UniqueFd open_socket(std::string host, std::uint16_t port, const std::string& action,
                     const char* remedy, const Use& use) {
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  const std::string what = fmt::format("cannot {} {}, port {}", action, host, port);
  if (const int error = ::getaddrinfo(host.c_str(), std::to_string(port).c_str(), &hints, &found)) {
    throw Error(what, ::gai_strerror(error),
                "give a host name or an address, and the port with --port");
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(found, ::freeaddrinfo);
  int cause = 0;
  for (const int family : {AF_INET, AF_INET6}) {
    for (const addrinfo* address = found; address != nullptr; address = address->ai_next) {
      if (address->ai_family != family) continue;
      UniqueFd socket(::socket(family, SOCK_STREAM | SOCK_CLOEXEC, 0));
      if (socket && use(socket.get(), *address)) return socket;
      if (cause == 0) cause = errno == EINPROGRESS ? ETIMEDOUT : errno;
    }
  }
  throw Error(what, errno_text(cause), remedy);
}

std::string address_text(int socket, int (*get)(int, sockaddr*, socklen_t*)) {
  sockaddr_storage storage{};
  auto* address = reinterpret_cast<sockaddr*>(&storage);
  socklen_t size = sizeof storage;
  char host[NI_MAXHOST];
  char port[NI_MAXSERV];
  if (get(socket, address, &size) != 0 ||
      ::getnameinfo(address, size, host, sizeof host, port, sizeof port,
                    NI_NUMERICHOST | NI_NUMERICSERV) != 0) {
    return "an unknown address";
  }
  return storage.ss_family == AF_INET6 ? fmt::format("[{}]:{}", host, port)
                                       : fmt::format("{}:{}", host, port);
}

}  // namespace

UniqueFd connect_to(const std::string& host, std::uint16_t port) {
  return open_socket(host, port, "connect to",
                     "start `mixtrace recv` there; it needs --bind to accept other hosts",
                     [](int socket, const addrinfo& address) {
                       set_option(socket, SOL_SOCKET, SO_SNDTIMEO, kConnectionTimeout);
                       keep_alive(socket);
                       return ::connect(socket, address.ai_addr, address.ai_addrlen) == 0;
                     });
}

UniqueFd listen_on(const std::string& address, std::uint16_t port) {
  return open_socket(address, port, "listen on", "choose another with --port or --bind",
                     [](int socket, const addrinfo& own) {
                       set_option(socket, SOL_SOCKET, SO_REUSEADDR, 1);
                       return ::bind(socket, own.ai_addr, own.ai_addrlen) == 0 &&
                              ::listen(socket, SOMAXCONN) == 0 &&
                              ::fcntl(socket, F_SETFL, O_NONBLOCK) == 0;
                     });
}

std::string local_address(int socket) { return address_text(socket, ::getsockname); }
std::string peer_address(int socket) { return address_text(socket, ::getpeername); }

void keep_alive(int socket) {
  set_option(socket, SOL_SOCKET, SO_KEEPALIVE, 1);
  set_option(socket, IPPROTO_TCP, TCP_KEEPIDLE, 60);
  set_option(socket, IPPROTO_TCP, TCP_KEEPINTVL, 20);
}

}  // namespace mixtrace::recorder::network
