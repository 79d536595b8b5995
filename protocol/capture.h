// What the runtime records beyond a call's times. The recorder works out where each value is, and
// puts these in the function table under FunctionProperty::kCapture.
#pragma once

#include <cstdint>

#include "protocol/plan.h"
#include "protocol/values.h"

namespace mixtrace::protocol {

// The types of attachments in the ring.
inline constexpr std::uint16_t kPayloadAttachment = 0;  // Goes into the trace as it is.
// The 32-bit id of a ValueList, and then a payload with the call site, if any, and those values.
inline constexpr std::uint16_t kCapturedAttachment = 1;

// Limits as uftrace has them. It counts each value padded to four bytes.
inline constexpr std::uint32_t kMostValueBytes = 1020;
inline constexpr std::uint32_t kMostValues = kMostValueBytes / 4;
inline constexpr std::uint32_t kLongestString = 97;

struct ValueSource {
  ValueHeader header;  // The size of a string is found at run time.
  // The architecture numbers them. Each gives eight bytes, or all if it is the only one.
  std::uint8_t registers[4] = {};
  std::uint16_t register_count = 0;  // 0: on the stack.
  std::uint16_t by_reference = 0;    // The place holds the address of the value.
  std::uint32_t stack_word = 0;      // 0 is the return address.
};

struct ValueList {
  std::uint32_t id = 0;  // The recorder's, for what the runtime need not know of the values.
  std::uint32_t count = 0;
};

// In the order of trace::kCounterSets.
enum CounterSet : std::uint32_t { kMemory, kFaults, kCycles, kCache, kBranches, kCounterSetCount };

// The sources of the arguments follow it, and then those of the result.
struct Capture {
  ValueList arguments, result;
  std::uint16_t counters = 0;  // A bit for each CounterSet.
  std::uint16_t call_site = 0;

  const ValueSource* sources() const { return reinterpret_cast<const ValueSource*>(this + 1); }
};

inline constexpr std::uint32_t kMostWatchedVariables = 64;

// Stands in the place of function 0's Capture. A marker's function is 0 if it is not wanted.
struct EventSettings {
  std::uint32_t read_markers[kCounterSetCount] = {};
  std::uint32_t diff_markers[kCounterSetCount] = {};
  std::uint32_t keeps_all = 0;   // No filter applies to any call, and nothing is watched.
  std::uint32_t has_probes = 0;  // SDT probes raise SIGTRAP.
  std::uint32_t cpu_marker = 0;
  std::uint32_t variable_marker = 0;
  std::uint32_t variable_count = 0;
  std::uint32_t variable_list = 0;  // The id of the ValueList of a pointer and a value.
};

constexpr Binding watched_address(std::uint32_t index) {
  return binding(BindingFamily::kWatch, 2 * index);
}
constexpr Binding watched_size(std::uint32_t index) {
  return binding(BindingFamily::kWatch, 2 * index + 1);
}

}  // namespace mixtrace::protocol
