// `recv`: stores the recordings that any number of clients send.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace mixtrace::recorder::network {

struct ServerConfig {
  std::string address;  // Empty for loopback.
  std::uint16_t port = 0;
  std::string directory;             // Empty for the working directory.
  std::vector<std::string> command;  // --run-cmd
  std::uint64_t max_size = 0;        // Of one recording. 0 is the default.
};

// Returns on SIGINT, SIGTERM or SIGHUP. Throws Error if it cannot start; no client can make it
// fail.
void serve(const ServerConfig& config);

}  // namespace mixtrace::recorder::network
