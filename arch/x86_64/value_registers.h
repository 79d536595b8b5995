// How ValueSource numbers the registers of x86-64.
#pragma once

#include <cstdint>

namespace mixtrace::machine {

// The six integer arguments come first: rdi, rsi, rdx, rcx, r8 and r9.
inline constexpr std::uint8_t kIntegerArguments = 6;
inline constexpr std::uint8_t kRdx = 2;
inline constexpr std::uint8_t kRax = 6;
inline constexpr std::uint8_t kXmm0 = 8;
inline constexpr std::uint8_t kVectorArguments = 8;
inline constexpr std::uint8_t kSt0 = 16;

}  // namespace mixtrace::machine
