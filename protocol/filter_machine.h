// The per-event filter state machine. The runtime and the analysis run this same code, so a filter
// means the same whenever it is applied. It holds no names: patterns become a FunctionRule first.
//
// A thread has one FilterState. Its owner copies it before enter_call() and puts the copy back
// when that call ends.
#pragma once

#include <cstdint>

namespace mixtrace::protocol {

inline constexpr std::uint32_t kDefaultMaxDepth = 1024;
inline constexpr std::uint32_t kLargestMaxDepth = 65535;

// What the user's patterns say about one function.
struct FunctionRule {
  enum Flag : std::uint16_t {
    kSelect = 1 << 0,   // -F
    kExclude = 1 << 1,  // -N
  };
  std::uint16_t flags = 0;

  constexpr bool has(Flag flag) const { return (flags & flag) != 0; }
  constexpr bool empty() const { return flags == 0; }
};

struct FilterSettings {
  std::uint32_t max_depth = kDefaultMaxDepth;  // -D
  bool has_selection = false;                  // Some -F pattern has matched a function.
};

struct FilterState {
  std::uint16_t depth_used = 0;  // Kept calls since the allowance was last refilled.
  bool selected = false;         // Inside a -F function.
  bool excluded = false;         // Inside a -N function.

  friend constexpr bool operator==(const FilterState&, const FilterState&) = default;
};

// Returns whether the call is kept, subject to its duration.
constexpr bool enter_call(const FilterSettings& settings, FunctionRule rule, FilterState& state) {
  if (state.excluded) return false;
  if (rule.has(FunctionRule::kExclude)) {
    state.excluded = true;
    return false;
  }
  if (rule.has(FunctionRule::kSelect)) {
    state.selected = true;
    state.depth_used = 0;
  } else if (settings.has_selection && !state.selected) {
    return false;
  }
  if (state.depth_used >= settings.max_depth) return false;
  state.depth_used++;
  return true;
}

// The verdict at the exit of a call that enter_call() kept. Times are in any one unit.
constexpr bool keep_finished_call(std::uint64_t duration, std::uint64_t min_duration,
                                  bool callee_kept) {
  return callee_kept || duration >= min_duration;
}

}  // namespace mixtrace::protocol
