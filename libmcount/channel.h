#pragma once

#include <cstddef>

#include "libmcount/cost_sampling.h"
#include "libmcount/system.h"
#include "protocol/messages.h"

#pragma GCC visibility push(hidden)
namespace mixtrace::runtime {

// Returns false if the name cannot be one of ours.
bool set_socket_name(const char* name);

// One request to the recorder. After any failure every later step fails too.
class Channel {
 public:
  Channel(protocol::RequestType type, std::uint32_t sender);
  Channel(const Channel&) = delete;
  ~Channel();

  bool send(const void* bytes, std::size_t size);
  bool receive(void* bytes, std::size_t size);
  // Receives, and maps the shared memory that comes with the bytes. Returns null if none does.
  void* receive_mapping(void* bytes, std::size_t size, std::size_t& mapping_size);
  void set_timeout(int seconds);
  void abandon() { fail(); }

  template <typename T>
  bool send(const T& value) {
    return send(&value, sizeof value);
  }
  template <typename T>
  bool receive(T& value) {
    return receive(&value, sizeof value);
  }

 private:
  bool fail();

  BlockedSignals blocked_;
  Stopwatch stopwatch_{&protocol::ControlPage::nanos_in_requests};
  int fd_ = -1;
};

}  // namespace mixtrace::runtime
#pragma GCC visibility pop
