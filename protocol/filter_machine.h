// The per-event filter state machine. The runtime and the analysis run this same code, so a filter
// means the same whenever it is applied. It holds no names: patterns become a FunctionRule first.
//
// A thread has one FilterState. Its owner copies it before a call and puts the copy back when that
// call ends. In between it asks, in this order:
//
//   select_call()        whether the call is looked at. If so, the owner obeys the rule's toggles.
//   admit_call()         what becomes of it, its duration aside.
//   required_duration()  at its exit, how long it must have lasted.
#pragma once

#include <cstdint>

namespace mixtrace::protocol {

inline constexpr std::uint32_t kDefaultMaxDepth = 1024;
inline constexpr std::uint32_t kLargestMaxDepth = 65535;
inline constexpr std::uint64_t kNeverLongEnough = ~std::uint64_t{0};

// if:argN OP VALUE
struct Condition {
  enum Comparison : std::uint8_t {
    kEqual,
    kNotEqual,
    kLess,
    kLessOrEqual,
    kGreater,
    kGreaterOrEqual,
    kSharesBits,
  };
  std::uint64_t value = 0;
  std::uint32_t argument = 0;  // From 1.
  std::uint16_t bits = 64;
  Comparison comparison = kEqual;
  bool is_signed = true;

  constexpr bool holds_for(std::uint64_t actual) const {
    // With the unused bits shifted out and the sign bit flipped, one unsigned order serves all.
    const std::uint64_t sign = is_signed ? std::uint64_t{1} << 63 : 0;
    const std::uint64_t left = actual << (64 - bits), right = value << (64 - bits);
    switch (comparison) {
      case kEqual:
        return left == right;
      case kNotEqual:
        return left != right;
      case kLess:
        return (left ^ sign) < (right ^ sign);
      case kLessOrEqual:
        return (left ^ sign) <= (right ^ sign);
      case kGreater:
        return (left ^ sign) > (right ^ sign);
      case kGreaterOrEqual:
        return (left ^ sign) >= (right ^ sign);
      case kSharesBits:
        return (left & right) != 0;
    }
    return false;
  }
};

enum class NameColour : std::uint16_t {
  kRed,
  kGreen,
  kBlue,
  kYellow,
  kMagenta,
  kCyan,
  kBold,
  kGray
};

// What the user's options say about one function.
struct FunctionRule {
  enum Flag : std::uint32_t {
    kSelect = 1 << 0,   // -F
    kExclude = 1 << 1,  // -N
    kCaller = 1 << 2,   // -C
    kHide = 1 << 3,     // -H
    kTrace = 1 << 4,
    kTraceOn = 1 << 5,
    kTraceOff = 1 << 6,
    kFinish = 1 << 7,
    kRecover = 1 << 8,
    kBacktrace = 1 << 9,
    kValues = 1 << 10,  // A trigger asks for arguments, counters or the call site.
    // Each of these makes a field below valid.
    kDepth = 1 << 11,
    kTime = 1 << 12,
    kSize = 1 << 13,
    kColour = 1 << 14,
    kCondition = 1 << 15,
    // -L, which judges the function's file.
    kInLocation = 1 << 16,
    kInHiddenLocation = 1 << 17,
    // The rest of a function that the compiler has split. Its first half has used the level.
    kSplitPart = 1 << 18,
  };
  static constexpr std::uint32_t kLocationFlags = kInLocation | kInHiddenLocation;

  std::uint32_t flags = 0;
  std::uint32_t code_size = 0;  // 0 if it is unknown, or no option cares.
  std::uint64_t min_duration = 0;
  std::uint32_t min_size = 0;
  std::uint16_t depth = 0;
  NameColour colour{};
  Condition condition;

  constexpr bool has(Flag flag) const { return (flags & flag) != 0; }
  constexpr bool empty() const { return flags == 0 && code_size == 0; }
  // Whether a pattern names the function, so that even its shortest calls matter.
  constexpr bool is_named() const { return (flags & ~(kLocationFlags | kSplitPart)) != 0; }
};
static_assert(sizeof(FunctionRule) == 40, "no padding: equal rules are found by their bytes");

// Durations here are in nanoseconds.
struct FilterSettings {
  std::uint32_t max_depth = kDefaultMaxDepth;  // -D
  std::uint32_t min_size = 0;                  // -Z
  std::uint64_t min_duration = 0;              // -t
  // Whether some pattern of the option has matched a function.
  bool has_selection = false;  // -F
  bool has_callers = false;    // -C
  bool has_locations = false;  // -L, without @hide
};

struct FilterState {
  // What a trigger has put in place of the settings, if `overrides` has its flag.
  std::uint64_t min_duration = 0;
  std::uint32_t min_size = 0;
  std::uint32_t overrides = 0;
  std::uint16_t max_depth = 0;
  std::uint16_t depth_used = 0;  // Kept calls since the allowance was last refilled.
  bool selected = false;         // Inside a -F function.
  bool excluded = false;         // Inside a -N function.

  constexpr void refill_depth() {
    depth_used = 0;
    overrides &= ~std::uint32_t{FunctionRule::kDepth};
  }
  constexpr bool overridden(FunctionRule::Flag flag) const { return (overrides & flag) != 0; }
  friend constexpr bool operator==(const FilterState&, const FilterState&) = default;
};

// -N, -F and -L. `condition_holds` is true for a rule without a condition.
constexpr bool select_call(const FilterSettings& settings, const FunctionRule& rule,
                           bool condition_holds, FilterState& state) {
  if (state.excluded) return false;
  if (rule.has(FunctionRule::kExclude) && condition_holds) {
    state.excluded = true;
    return false;
  }
  if (rule.has(FunctionRule::kSelect) && condition_holds) {
    state.selected = true;
    state.refill_depth();
  } else if (settings.has_selection && !state.selected) {
    return false;
  }
  if (rule.has(FunctionRule::kInHiddenLocation) ||
      (settings.has_locations && !rule.has(FunctionRule::kInLocation))) {
    return false;
  }
  if (const std::uint32_t limits =
          rule.flags & (FunctionRule::kDepth | FunctionRule::kTime | FunctionRule::kSize);
      limits != 0) {
    state.overrides |= limits;
    if (rule.has(FunctionRule::kDepth)) state.depth_used = 0;
    if (rule.has(FunctionRule::kDepth)) state.max_depth = rule.depth;
    if (rule.has(FunctionRule::kTime)) state.min_duration = rule.min_duration;
    if (rule.has(FunctionRule::kSize)) state.min_size = rule.min_size;
  }
  return true;
}

enum class Admission : std::uint8_t {
  kDropped,
  kTooSmall,
  kWhileOff,  // Its entry is not shown. Its exit is, if tracing is on by then.
  kKept,
};

// For a call that select_call() has passed.
constexpr Admission admit_call(const FilterSettings& settings, const FunctionRule& rule,
                               bool tracing, FilterState& state) {
  const std::uint32_t max_depth =
      state.overridden(FunctionRule::kDepth) ? state.max_depth : settings.max_depth;
  const std::uint32_t min_size =
      state.overridden(FunctionRule::kSize) ? state.min_size : settings.min_size;
  if (rule.code_size != 0 && rule.code_size < min_size) return Admission::kTooSmall;
  if (state.depth_used >= max_depth || rule.has(FunctionRule::kHide)) return Admission::kDropped;
  if (!tracing) return Admission::kWhileOff;
  if (!rule.has(FunctionRule::kSplitPart)) state.depth_used++;
  return Admission::kKept;
}

// Whether something that is no call, such as an event, shows in this state.
constexpr bool admits_event(const FilterSettings& settings, const FilterState& state) {
  const std::uint32_t max_depth =
      state.overridden(FunctionRule::kDepth) ? state.max_depth : settings.max_depth;
  return !state.excluded && (state.selected || !settings.has_selection) &&
         state.depth_used < max_depth;
}

// `state` is that inside the call.
constexpr std::uint64_t required_duration(const FilterSettings& settings, const FunctionRule& rule,
                                          const FilterState& state) {
  if (rule.has(FunctionRule::kTrace)) return 0;
  if (settings.has_callers && !rule.has(FunctionRule::kCaller)) return kNeverLongEnough;
  return state.overridden(FunctionRule::kTime) ? state.min_duration : settings.min_duration;
}

// The verdict at the exit. Times are in any one unit.
constexpr bool keep_finished_call(std::uint64_t duration, std::uint64_t required,
                                  bool callee_kept) {
  return callee_kept || duration >= required;
}

}  // namespace mixtrace::protocol
