// `record --host`: the client's end. Every method throws Error.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

#include "compat/wire/network.h"
#include "recorder/network/transfer.h"
#include "utils/unique_fd.h"

namespace mixtrace::recorder::network {

class Sender {
 public:
  // Connects, and names the directory that the server is to make.
  Sender(const std::string& host, std::uint16_t port, const std::string& name);

  // Waits for its greeting until `patience` has passed since we connected. A server that gives
  // none takes uftrace's format only.
  bool is_mixtrace(std::chrono::milliseconds patience);

  void send_native(const std::string& directory, const Placement& placement);
  void send_uftrace(const std::string& directory);

  // Returns, once the server has all, the directory's name there.
  std::string finish();

 private:
  void send_bytes(std::string_view bytes);
  void send(wire::MessageType type, std::string_view prefix, std::string_view content = {});
  void send_file(wire::MessageType type, std::string_view prefix, const std::string& path);
  // Returns false at the end of the connection or of the time.
  bool receive_until(std::chrono::steady_clock::time_point deadline);
  [[noreturn]] void fail(const std::string& cause);

  const std::string host_, name_;
  const UniqueFd socket_;
  const std::chrono::steady_clock::time_point connected_ = std::chrono::steady_clock::now();
  std::string replies_;
  bool has_ended_ = false;  // In good order.
};

}  // namespace mixtrace::recorder::network
