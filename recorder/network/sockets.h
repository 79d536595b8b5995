#pragma once

#include <sys/socket.h>

#include <cstdint>
#include <string>

#include "utils/unique_fd.h"

namespace mixtrace::recorder::network {

// Both try each address that the name has, and throw Error.
UniqueFd connect_to(const std::string& host, std::uint16_t port);
UniqueFd listen_on(const std::string& address, std::uint16_t port);  // It does not block.

// "127.0.0.1:8090" or "[::1]:8090".
std::string local_address(int socket);
std::string peer_address(int socket);

// A peer that has vanished then shows as an error within minutes, however idle the connection.
void keep_alive(int socket);

}  // namespace mixtrace::recorder::network
