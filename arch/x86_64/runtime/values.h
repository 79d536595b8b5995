// Reads the registers that hold arguments and results, and changes none. The runtime uses no vector
// or x87 register, so inside a hook they are still the program's.
#pragma once

#include <cstdint>

#include "arch/x86_64/runtime/machine.h"
#include "arch/x86_64/value_registers.h"

namespace mixtrace::machine {

// The pc of a thread that has just run the trap which replaces an SDT probe is this far past it.
inline constexpr std::uint64_t kProbeTrapSize = 1;
inline std::uint64_t trap_address(const ucontext_t& context) {
  return program_counter(context) - kProbeTrapSize;
}

inline std::uint64_t stack_pointer(const ucontext_t& context) {
  return context.uc_mcontext.gregs[REG_RSP];
}

// One instruction, which loads a function's result from the address in its first argument.
#define MIXTRACE_LOAD_FIRST_ARGUMENT "mov (%rdi), %rax"
inline constexpr std::uint64_t kLoadSize = 3;

struct RegisterValue {
  std::uint64_t words[2] = {};
  static constexpr std::uint32_t share = 8;  // Its bytes of a value in several registers.
};

// Unlike fld, fxsave raises no flag if the x87's stack is empty.
[[gnu::noinline]] inline RegisterValue read_st0() {
  constexpr int kSt0Word = 4;
  alignas(16) std::uint64_t state[64];
  asm volatile("fxsave64 %0" : "=m"(state));
  return {{state[kSt0Word], state[kSt0Word + 1]}};
}

inline RegisterValue read_register(const EntryRegisters& registers, std::uint8_t number) {
  if (number < kIntegerArguments) return {{registers.argument(number)}};
  RegisterValue value;
#define MIXTRACE_XMM(n)                                   \
  case kXmm0 + (n):                                       \
    asm volatile("movups %%xmm" #n ", %0" : "=m"(value)); \
    return value;
  switch (number) {
    MIXTRACE_XMM(0)  // NOLINT(bugprone-branch-clone): they differ in their assembly.
    MIXTRACE_XMM(1)
    MIXTRACE_XMM(2)
    MIXTRACE_XMM(3)
    MIXTRACE_XMM(4)
    MIXTRACE_XMM(5)
    MIXTRACE_XMM(6)
    MIXTRACE_XMM(7)
    case kSt0:
      return read_st0();
    default:
      return {{registers.rax}};
  }
#undef MIXTRACE_XMM
}

// Traces hold a long double as the x87 does.
inline constexpr std::uint32_t kLongDoubleSize = 10;
inline void narrow_long_double(char* /*bytes*/) {}

}  // namespace mixtrace::machine
