// What the runtime needs to know about aarch64.
#pragma once

#include <ucontext.h>

#include <csignal>
#include <cstdint>

#include "arch/aarch64/runtime/frame.h"
#include "arch/hook_abi/layout.h"
#include "arch/hook_abi/symbols.h"

// NOLINTBEGIN(bugprone-dynamic-static-initializers)
extern "C" {
// Defined in system_call.S.
[[gnu::visibility("hidden")]] long mixtrace_system_call(long, long, long, long, long, long,
                                                        long number);
[[gnu::visibility("hidden")]] extern std::uint32_t mixtrace_vector_units;
// The loader's. Weak, so that the loader itself does not become a library that we need.
[[gnu::weak, gnu::visibility("default")]] extern const std::uint64_t __pointer_chk_guard;
}
// NOLINTEND(bugprone-dynamic-static-initializers)

namespace mixtrace::machine {

// hooks.S loads and stores these in pairs.
static_assert(MIXTRACE_FRAME_ANCHOR - MIXTRACE_FRAME_RETURN == 8);
static_assert(MIXTRACE_FRAME_GUARD - MIXTRACE_FRAME_BODY == 8);
static_assert(MIXTRACE_SITE_INFO - MIXTRACE_SITE_BODY == 8);
static_assert(MIXTRACE_THREAD_LIMIT - MIXTRACE_THREAD_CURSOR == 8);
static_assert(MIXTRACE_THREAD_LAST_TIME - MIXTRACE_THREAD_HELD == 8);

inline constexpr bool kHasQuietHooks = false;

// From AT_HWCAP and AT_HWCAP2, before anything is hooked.
inline void learn_processor(std::uint64_t capabilities, std::uint64_t more_capabilities) {
  constexpr int kSveBit = 22, kSmeBit = 23;
  mixtrace_vector_units = (capabilities >> kSveBit & 1) << MIXTRACE_HAS_SVE |
                          (more_capabilities >> kSmeBit & 1) << MIXTRACE_HAS_SME;
}

// Returns -errno on failure, and leaves errno alone.
inline long system_call(long number, long a, long b, long c, long d, long e, long f) {
  return mixtrace_system_call(a, b, c, d, e, f, number);
}

inline std::uint64_t read_cycle_counter() {
  std::uint64_t ticks = 0;
  asm volatile("mrs %0, cntvct_el0" : "=r"(ticks));
  return ticks;
}

// Roughly. The counter runs at anything from 1 MHz to 1 GHz.
inline std::uint64_t cycles_per_microsecond() {
  std::uint64_t frequency = 0;
  asm("mrs %0, cntfrq_el0" : "=r"(frequency));
  return (frequency >> 20) + 1;
}

// Instruction fetch does not see stores by itself, unless CTR_EL0 says so.
inline void code_changed(const void* begin, const void* end) {
  constexpr int kDataLineField = 16, kNeedsNoCleaning = 28, kNeedsNoInvalidation = 29;
  std::uint64_t caches = 0;
  asm("mrs %0, ctr_el0" : "=r"(caches));
  const auto first = reinterpret_cast<std::uint64_t>(begin);
  const auto last = reinterpret_cast<std::uint64_t>(end);
  if ((caches >> kNeedsNoCleaning & 1) == 0) {
    const std::uint64_t size = std::uint64_t{4} << (caches >> kDataLineField & 15);
    for (std::uint64_t line = first & -size; line < last; line += size)
      asm volatile("dc cvau, %0" : : "r"(line) : "memory");
  }
  asm volatile("dsb ish" : : : "memory");
  if ((caches >> kNeedsNoInvalidation & 1) == 0) {
    const std::uint64_t size = std::uint64_t{4} << (caches & 15);
    for (std::uint64_t line = first & -size; line < last; line += size)
      asm volatile("ic ivau, %0" : : "r"(line) : "memory");
    asm volatile("dsb ish" : : : "memory");
  }
  asm volatile("isb" : : : "memory");
}

// Kernels are built for 4, 16 or 64 KiB.
inline constexpr std::uint64_t kSmallestPageSize = 4096, kLargestPageSize = 65536;

// A thread at the first instruction of a function, as the general hook saves it. Changes take
// effect when the hook returns.
struct EntryRegisters {
  std::uint64_t x[13], x18;
  std::uint64_t x8_at_entry, x19, x29, x30;
  std::uint64_t scratch[6];

  // As if the call had pushed its return address: see hooks.S.
  std::uint64_t stack_pointer() const { return reinterpret_cast<std::uint64_t>(this + 1) - 8; }
  std::uint64_t& return_address() { return x30; }
  // The callee-saved register that points at a hooked call's frame.
  std::uint64_t& anchor() { return x19; }
  std::uint64_t& result() { return x[0]; }
  std::uint64_t argument(int index) const { return x[index]; }
};
static_assert(sizeof(EntryRegisters) == MIXTRACE_SAVED_SIZE);

inline void prepare_to_write(const void* address) { __builtin_prefetch(address, 1); }

// Whether the call that was entered at `entry_stack_pointer` can still be open, now that the stack
// has grown down to `stack_pointer`. To make a call it must have saved x30, maybe signed, somewhere
// in its frame.
inline bool holds_return_address(std::uint64_t entry_stack_pointer, std::uint64_t stack_pointer,
                                 std::uint64_t return_address) {
  constexpr int kSignatureBits = 16;
  for (std::uint64_t place = entry_stack_pointer; place > stack_pointer; place -= 8) {
    if ((*reinterpret_cast<const std::uint64_t*>(place) ^ return_address) << kSignatureBits == 0)
      return true;
  }
  return false;
}

// The stack pointer that longjmp will restore. glibc scrambles it with the pointer guard.
inline std::uint64_t jump_target_stack_pointer(std::uint64_t jump_buffer) {
  constexpr int kStackPointerWord = 13;
  const std::uint64_t guard = &__pointer_chk_guard != nullptr ? __pointer_chk_guard : 0;
  return reinterpret_cast<const std::uint64_t*>(jump_buffer)[kStackPointerWord] ^ guard;
}

inline std::uint64_t program_counter(const ucontext_t& context) { return context.uc_mcontext.pc; }

inline void set_program_counter(ucontext_t& context, std::uint64_t address) {
  context.uc_mcontext.pc = address;
}

inline bool may_be_counter_fault(const siginfo_t& info) {
  return info.si_signo == SIGSEGV && info.si_code == SI_KERNEL;
}

// Returns false unless the thread stands at an instruction that reads the cycle counter.
inline bool finish_counter_reading(ucontext_t& context, std::uint64_t ticks) {
  constexpr std::uint32_t kReadCounter = 0xd53be040, kTarget = 31;  // mrs xN, cntvct_el0
  const std::uint32_t code = *reinterpret_cast<const std::uint32_t*>(program_counter(context));
  if ((code & ~kTarget) != kReadCounter || (code & kTarget) == kTarget) return false;
  context.uc_mcontext.regs[code & kTarget] = ticks;
  context.uc_mcontext.pc += sizeof code;
  return true;
}

inline void copy_dwarf_registers(const ucontext_t& context, std::uint64_t* registers) {
  for (const std::uint64_t value : context.uc_mcontext.regs) *registers++ = value;
  *registers = context.uc_mcontext.sp;
}

}  // namespace mixtrace::machine
