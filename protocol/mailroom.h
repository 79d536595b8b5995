// Requests that take no descriptor. A socket would have the lowest free number for a moment, which
// another thread of the program may count on getting. So once there are threads, a request that is
// one question and one answer goes through a mailbox, with the same bytes as in messages.h.
//
// The mailroom is the end of the control page's memory. Every traced process can write there,
// whatever user it has become, so no plan goes this way.
#pragma once

#include <atomic>
#include <cstdint>

#include "protocol/messages.h"

namespace mixtrace::protocol {

constexpr bool goes_by_mail(RequestType type) {
  return type != RequestType::kHello && type != RequestType::kModules &&
         type != RequestType::kCrash && type != RequestType::kNewLedger;
}

struct Mailbox {
  // The runtime has the box in kWriting and kAnswered. kOrphaned is kServing for a dead sender.
  enum Phase : std::uint32_t { kWriting = 1, kPosted, kServing, kAnswered, kOrphaned };
  static constexpr std::uint32_t kFree = 0, kPhases = 8;
  static constexpr std::uint32_t state_of(std::uint32_t process, Phase phase) {
    return process * kPhases + phase;
  }

  alignas(64) std::atomic<std::uint32_t> state;  // A futex.
  std::atomic<std::uint32_t> size;
  char bytes[4600];  // The request, then the answer. The longest of each has 4 KB of text.
};

struct Mailroom {
  std::atomic<std::uint32_t> is_open;
  std::atomic<std::uint32_t> posted, freed;  // Futexes, which count.
  Mailbox boxes[12];                         // They fit under the lowest `ulimit -f` that we take.
};

// A process's rings lie one after the other in a sparse file, each on pages of its own. So the
// mapping of one leads to the next, without the file's descriptor.
enum class RingPlace : std::uint8_t { kNewFile, kAfterLast };

}  // namespace mixtrace::protocol
