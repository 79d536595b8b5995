// The runtime's end of protocol/mailroom.h. Signals must be blocked.
#pragma once

#include <cstddef>

#include "protocol/mailroom.h"

#pragma GCC visibility push(hidden)
namespace mixtrace::runtime {

void find_mailroom(void* control, std::size_t size);

// Whether requests that can go by mail should.
bool prefers_mail();

// One question and its answer, in a mailbox. After any failure it has none.
class Letter {
 public:
  Letter() = default;
  Letter(const Letter&) = delete;
  ~Letter() { drop(); }

  // Waits for a free box, but not for ever: stopped processes may have them all.
  bool begin(const protocol::Request& request);
  bool has_box() const { return box_ != nullptr; }
  bool write(const void* bytes, std::size_t size);
  // The first posts the letter. The box is given back with the answer's last byte.
  bool read(void* bytes, std::size_t size);
  void drop();

 private:
  bool await_answer();

  protocol::Mailbox* box_ = nullptr;
  protocol::Mailbox::Phase phase_ = protocol::Mailbox::kWriting;
  std::uint32_t sender_ = 0;
  std::size_t next_ = 0, end_ = 0;  // Of the bytes to write or read.
};

}  // namespace mixtrace::runtime
#pragma GCC visibility pop
