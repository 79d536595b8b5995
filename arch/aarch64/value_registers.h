// How ValueSource numbers the registers of aarch64.
#pragma once

#include <cstdint>

namespace mixtrace::machine {

// The eight integer arguments come first: x0 to x7.
inline constexpr std::uint8_t kArgumentRegisters = 8;
// As it was at the entry: the place of a result that fits no register.
inline constexpr std::uint8_t kX8 = 8;
// The vector registers, as 4, 8 and 16 bytes.
inline constexpr std::uint8_t kS0 = 16, kD0 = 24, kQ0 = 32;

}  // namespace mixtrace::machine
