// One request to the recorder, and its answer; protocol/messages.h lists the requests.
#pragma once

#include <cstddef>

#include "libmcount/cost_sampling.h"
#include "libmcount/mail.h"
#include "libmcount/system.h"
#include "protocol/messages.h"

#pragma GCC visibility push(hidden)
namespace mixtrace::runtime {

// Returns false if the name cannot be one of ours.
bool set_socket_name(const char* name);

// One request to the recorder. After any failure every later step fails too.
class Channel {
 public:
  Channel(protocol::RequestType type, std::uint32_t sender, bool needs_socket = false);
  Channel(const Channel&) = delete;
  ~Channel();

  bool send(const void* bytes, std::size_t size);
  bool receive(void* bytes, std::size_t size);
  // Receives, and maps the shared memory that comes with the bytes. Returns null if none does.
  // Maps `mapping_size` bytes of it or, if that is 0, all.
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
  void connect();
  bool has_letter();
  bool fail();

  BlockedSignals blocked_;
  Stopwatch stopwatch_{&protocol::ControlPage::nanos_in_requests};
  const protocol::Request request_;
  bool uses_mail_;
  Letter letter_;
  int fd_ = -1;
};

}  // namespace mixtrace::runtime
#pragma GCC visibility pop
