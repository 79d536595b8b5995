// Reads the registers that hold arguments and results, and changes none. The runtime uses no vector
// register, so inside a hook they are still the program's.
#pragma once

#include <cstdint>

#include "arch/aarch64/runtime/machine.h"
#include "arch/aarch64/value_registers.h"

namespace mixtrace::machine {

// Of the trap that replaces an SDT probe. A thread stops at it, and must be moved past it.
inline constexpr std::uint64_t kProbeTrapSize = 4;
inline std::uint64_t trap_address(const ucontext_t& context) { return program_counter(context); }

inline std::uint64_t stack_pointer(const ucontext_t& context) { return context.uc_mcontext.sp; }

// One instruction, which loads a function's result from the address in its first argument.
#define MIXTRACE_LOAD_FIRST_ARGUMENT "ldr x0, [x0]"
inline constexpr std::uint64_t kLoadSize = 4;

struct RegisterValue {
  std::uint64_t words[2] = {};
  std::uint32_t share = 8;  // The bytes that it holds of a value in several registers.
};

inline RegisterValue read_register(const EntryRegisters& registers, std::uint8_t number) {
  if (number < kArgumentRegisters) return {{registers.argument(number)}};
  if (number < kS0) return {{registers.x8_at_entry}};
  RegisterValue value{.share = 4U << (number - kS0) / kArgumentRegisters};
  // str qN, [x0]: the compiler and its assembler have been told that there are no such registers.
  register std::uint64_t* to asm("x0") = value.words;
#define MIXTRACE_Q(n)                                              \
  case (n):                                                        \
    asm volatile(".inst 0x3d800000 + " #n : : "r"(to) : "memory"); \
    break;
  switch (number % kArgumentRegisters) {
    MIXTRACE_Q(0)  // NOLINT(bugprone-branch-clone): they differ in their assembly.
    MIXTRACE_Q(1)
    MIXTRACE_Q(2)
    MIXTRACE_Q(3)
    MIXTRACE_Q(4)
    MIXTRACE_Q(5)
    MIXTRACE_Q(6)
    MIXTRACE_Q(7)
    default:
      break;
  }
#undef MIXTRACE_Q
  return value;
}

inline constexpr std::uint32_t kLongDoubleSize = 16;

// Traces hold a long double in the x87's ten bytes. Ours has the same sign and exponent, and 49
// more bits of fraction, which are cut off.
inline void narrow_long_double(char* bytes) {
  std::uint64_t words[2];
  __builtin_memcpy(words, bytes, sizeof words);
  const std::uint64_t top = words[1] >> 48;
  const std::uint64_t leading_bit = (top & 0x7fff) != 0 ? std::uint64_t{1} << 63 : 0;
  words[0] = leading_bit | words[1] << 16 >> 1 | words[0] >> 49;
  words[1] = top;
  __builtin_memcpy(bytes, words, sizeof words);
}

}  // namespace mixtrace::machine
