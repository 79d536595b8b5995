// What the runtime needs to know about x86-64.
#pragma once

#include <ucontext.h>

#include <csignal>
#include <cstdint>

#include "arch/hook_abi/symbols.h"

namespace mixtrace::machine {

// Whether the hooks act on SiteInfo::quietness, and so save readings of the clock.
inline constexpr bool kHasQuietHooks = true;

inline void learn_processor(std::uint64_t /*capabilities*/, std::uint64_t /*more_capabilities*/) {}

// Returns -errno on failure, and leaves errno alone.
inline long system_call(long number, long a, long b, long c, long d, long e, long f) {
  register long r10 asm("r10") = d;
  register long r8 asm("r8") = e;
  register long r9 asm("r9") = f;
  asm volatile("syscall"
               : "+a"(number)
               : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
               : "rcx", "r11", "memory");
  return number;
}

inline std::uint64_t read_cycle_counter() { return __builtin_ia32_rdtsc(); }

// Roughly.
inline std::uint64_t cycles_per_microsecond() { return 2048; }

// Instruction fetch is coherent with stores here.
inline void code_changed(const void* /*begin*/, const void* /*end*/) {}

inline constexpr std::uint64_t kSmallestPageSize = 4096, kLargestPageSize = 4096;

// A thread at the first instruction of a function, as the general hook saves it. Changes take
// effect when the hook returns.
struct EntryRegisters {
  std::uint64_t rbx, r10, r9, r8, rdi, rsi, rcx, rdx, rax, r11;
  std::uint64_t return_slot;

  std::uint64_t stack_pointer() const { return reinterpret_cast<std::uint64_t>(&return_slot); }
  std::uint64_t& return_address() { return return_slot; }
  // The callee-saved register that points at a hooked call's frame.
  std::uint64_t& anchor() { return rbx; }
  std::uint64_t& result() { return rax; }
  std::uint64_t argument(int index) const {
    const std::uint64_t arguments[] = {rdi, rsi, rdx, rcx, r8, r9};
    return arguments[index];
  }
};

inline void prepare_to_write(const void* address) { asm("prefetchw (%0)" : : "r"(address)); }

// Whether the call that was entered at `entry_stack_pointer` can still be open, now that the stack
// has grown below that.
inline bool holds_return_address(std::uint64_t entry_stack_pointer, std::uint64_t /*stack_pointer*/,
                                 std::uint64_t return_address) {
  return *reinterpret_cast<const std::uint64_t*>(entry_stack_pointer) == return_address;
}

// The stack pointer that longjmp will restore. glibc scrambles it with the pointer guard.
inline std::uint64_t jump_target_stack_pointer(std::uint64_t jump_buffer) {
  constexpr int kStackPointerWord = 6;
  const std::uint64_t word = reinterpret_cast<const std::uint64_t*>(jump_buffer)[kStackPointerWord];
  std::uint64_t guard = 0;
  asm("mov %%fs:0x30, %0" : "=r"(guard));
  return (word >> 17 | word << 47) ^ guard;
}

inline std::uint64_t program_counter(const ucontext_t& context) {
  return context.uc_mcontext.gregs[REG_RIP];
}

inline void set_program_counter(ucontext_t& context, std::uint64_t address) {
  context.uc_mcontext.gregs[REG_RIP] = static_cast<greg_t>(address);
}

inline bool may_be_counter_fault(const siginfo_t& info) {
  return info.si_signo == SIGSEGV && info.si_code == SI_KERNEL;
}

// Returns false unless the thread stands at an instruction that reads the cycle counter.
inline bool finish_counter_reading(ucontext_t& context, std::uint64_t ticks) {
  const auto* const code = reinterpret_cast<const std::uint8_t*>(program_counter(context));
  if (code[0] != 0x0f || code[1] != 0x31) return false;
  context.uc_mcontext.gregs[REG_RAX] = static_cast<std::uint32_t>(ticks);
  context.uc_mcontext.gregs[REG_RDX] = static_cast<greg_t>(ticks >> 32);
  context.uc_mcontext.gregs[REG_RIP] += 2;
  return true;
}

inline void copy_dwarf_registers(const ucontext_t& context, std::uint64_t* registers) {
  static constexpr int kByDwarfNumber[] = {REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI,
                                           REG_RBP, REG_RSP, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                           REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP};
  for (const int index : kByDwarfNumber) *registers++ = context.uc_mcontext.gregs[index];
}

}  // namespace mixtrace::machine
