// The recorder's end of protocol/mailroom.h. Thread-safe. It never waits for a traced process.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "protocol/mailroom.h"

namespace mixtrace::recorder {

class Mailroom {
 public:
  struct Letter {
    protocol::Mailbox* box = nullptr;
    std::uint32_t sender = 0;
    std::string request;  // A copy, which the program cannot change.
  };

  explicit Mailroom(protocol::Mailroom& shared) : shared_(shared) {}

  void open();
  // Ends every wait, on both sides.
  void close();

  // Waits for one. Nothing once it is closed.
  std::optional<Letter> take();
  // An empty answer is a refusal.
  void answer(const Letter& letter, std::string_view bytes);
  // Frees the boxes that it had when it ended.
  void forget_process(std::uint32_t process);

 private:
  void free(protocol::Mailbox& box, std::uint32_t state);

  protocol::Mailroom& shared_;
  std::atomic<bool> is_closed_{false};
};

}  // namespace mixtrace::recorder
