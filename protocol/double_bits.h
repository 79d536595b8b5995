// Arithmetic on the bits of doubles, for the runtime. It keeps out of the floating-point unit,
// whose flags, traps and rounding mode are the program's.
#pragma once

#include <cstdint>

namespace mixtrace::protocol {

inline constexpr std::uint64_t kDoubleSign = std::uint64_t{1} << 63;
inline constexpr int kDoubleFractionBits = 52;
inline constexpr std::uint64_t kDoubleInfinity = std::uint64_t{0x7ff} << kDoubleFractionBits;

constexpr bool is_nan_bits(std::uint64_t bits) { return (bits & ~kDoubleSign) > kDoubleInfinity; }

// A number that compares as the double does. Only a NaN gives 0 or ~0.
constexpr std::uint64_t ordered_bits(std::uint64_t bits) {
  return (bits & kDoubleSign) != 0 ? ~bits : bits | kDoubleSign;
}
constexpr std::uint64_t from_ordered_bits(std::uint64_t ordered) {
  return (ordered & kDoubleSign) != 0 ? ordered & ~kDoubleSign : ~ordered;
}

// As IEEE 754 adds, rounding to nearest even.
constexpr std::uint64_t add_double_bits(std::uint64_t a, std::uint64_t b) {
  constexpr std::uint64_t kOne = std::uint64_t{1} << kDoubleFractionBits;
  constexpr int kGuardBits = 3;
  const bool a_is_larger = (a & ~kDoubleSign) >= (b & ~kDoubleSign);
  const std::uint64_t sign = (a_is_larger ? a : b) & kDoubleSign;
  const std::uint64_t large = (a_is_larger ? a : b) & ~kDoubleSign;
  const std::uint64_t small = (a_is_larger ? b : a) & ~kDoubleSign;
  const bool subtracts = ((a ^ b) & kDoubleSign) != 0;
  if (subtracts && large == small) return large >= kDoubleInfinity ? kDoubleInfinity | kOne / 2 : 0;
  if (large >= kDoubleInfinity || small == 0) return sign | large;

  const auto exponent_of = [](std::uint64_t size) { return size < kOne ? 1 : size / kOne; };
  const auto digits_of = [](std::uint64_t size) {
    return (size < kOne ? size : size % kOne + kOne) << kGuardBits;
  };
  // The lowest bit remembers whether anything has fallen off.
  const auto shifted_down = [](std::uint64_t digits, std::uint64_t by) -> std::uint64_t {
    if (by >= 64) return 1;
    return digits >> by | (digits >> by << by != digits ? 1 : 0);
  };
  std::uint64_t exponent = exponent_of(large);
  const std::uint64_t other = shifted_down(digits_of(small), exponent - exponent_of(small));
  std::uint64_t digits = subtracts ? digits_of(large) - other : digits_of(large) + other;
  if (digits >= 2 * kOne << kGuardBits) {
    digits = shifted_down(digits, 1);
    exponent++;
  }
  for (; digits < kOne << kGuardBits && exponent > 1; exponent--) digits <<= 1;

  constexpr std::uint64_t kHalf = 1 << (kGuardBits - 1);
  digits = (digits + kHalf - 1 + (digits >> kGuardBits & 1)) >> kGuardBits;
  // The leading digit, and any carry from rounding, add to the exponent.
  const std::uint64_t size = (exponent - 1) * kOne + digits;
  return sign | (size < kDoubleInfinity ? size : kDoubleInfinity);
}

}  // namespace mixtrace::protocol
