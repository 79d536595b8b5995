// status.dat, the one file that is overwritten. It has its full size from the start, so hours of
// heartbeats take no space and a full disk can still be noted. Updates alternate between two
// slots, so a torn one leaves the one before.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "trace/model.h"

namespace mixtrace::trace::native {

constexpr std::size_t kStatusSlotSize = 512;
constexpr std::size_t kStatusFileSize = 2 * kStatusSlotSize;

struct Status {
  std::uint64_t generation = 0;  // Its parity is the slot.
  Nanos heartbeat = 0;           // Every stream that has no end was alive then.
  // What exists at least, by which a reader notices files that were cut or lost later.
  std::uint64_t tables_size = 0;
  std::uint32_t first_segment = 1;
  std::uint32_t last_segment = 0;
  // What --max-size has cost.
  std::uint64_t dropped_events = 0;
  Nanos dropped_until = 0;
  std::string failure;  // Why writing stopped early.
};

// One slot.
std::string encode_status(const Status& status);

// The newer of the sound slots.
std::optional<Status> decode_status(std::string_view file);

}  // namespace mixtrace::trace::native
