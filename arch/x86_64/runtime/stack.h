// What a walk over the stack needs to know about x86-64.
#pragma once

#include <ucontext.h>

#include <cstdint>

namespace mixtrace::machine {

// As DWARF numbers the registers.
inline constexpr int kAnchorNumber = 3, kFramePointerNumber = 6, kStackPointerNumber = 7;
inline constexpr int kProgramCounterNumber = 16;
inline constexpr int kLinkNumber = -1;  // A call leaves its return address on the stack.

// Null for a number that is no general register's.
inline std::uint64_t* register_in(ucontext_t& context, int number) {
  static constexpr std::uint8_t kByNumber[] = {REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI,
                                               REG_RBP, REG_RSP, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                               REG_R12, REG_R13, REG_R14, REG_R15};
  if (static_cast<unsigned>(number) >= sizeof kByNumber) return nullptr;
  return reinterpret_cast<std::uint64_t*>(&context.uc_mcontext.gregs[kByNumber[number]]);
}

struct StackRegisters {
  std::uint64_t program_counter, stack_pointer, frame_pointer, anchor, link;
};

// Those of the calling function, at this place in it.
[[gnu::always_inline]] inline StackRegisters own_stack_registers() {
  StackRegisters own;
  asm volatile(
      "mov %%rsp, 8(%0); mov %%rbp, 16(%0); mov %%rbx, 24(%0)\n"
      "1: lea 1b(%%rip), %%rax; mov %%rax, (%0)"
      :
      : "D"(&own)
      : "rax", "memory");
  return own;
}

// How much a call pushes.
inline constexpr std::uint64_t kCallPushes = 8;

inline std::uint64_t without_signature(std::uint64_t return_address) { return return_address; }

// `address`, signed as `model` is for a frame at `frame_address`; 0 if that cannot be done.
inline std::uint64_t signed_like(std::uint64_t address, std::uint64_t /*model*/,
                                 std::uint64_t /*frame_address*/, bool /*with_second_key*/) {
  return address;
}

// The functions that read code look at no more than this many bytes, before or after the address.
inline constexpr std::uint64_t kCodeWindow = 16;

template <std::size_t kSize>
bool code_matches(std::uint64_t address, const char (&bytes)[kSize]) {
  for (std::size_t i = 0; i + 1 < kSize; i++) {
    if (reinterpret_cast<const char*>(address)[i] != bytes[i]) return false;
  }
  return true;
}

// Of an instruction that ends at `end` in a distance from there.
inline std::uint64_t relative_target(std::uint64_t end) {
  std::int32_t distance = 0;
  __builtin_memcpy(&distance, reinterpret_cast<const void*>(end - sizeof distance),
                   sizeof distance);
  return end + distance;
}

// What the code before a return address says of the call. Both are 0 if it is indirect.
struct CallTarget {
  std::uint64_t address = 0;
  std::uint64_t slot = 0;  // The word that holds the address.
};

inline CallTarget target_of_call_before(std::uint64_t return_address) {
  if (code_matches(return_address - 5, "\xe8")) return {.address = relative_target(return_address)};
  if (code_matches(return_address - 6, "\xff\x15"))
    return {.slot = relative_target(return_address)};
  return {};
}

// The word through which the PLT stub at this address jumps; 0 if there is no stub.
inline std::uint64_t slot_of_stub(std::uint64_t address) {
  if (code_matches(address, "\xf3\x0f\x1e\xfa")) address += 4;  // endbr64
  if (code_matches(address, "\x41\xbb")) address += 6;          // mov $NUMBER, %r11d
  if (code_matches(address, "\xf2")) address += 1;              // bnd
  return code_matches(address, "\xff\x25") ? relative_target(address + 6) : 0;
}

// Whether a signal handler returns here.
inline bool is_signal_return(std::uint64_t address) {
  return code_matches(address, "\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05");
}

// From the stack pointer there to the interrupted thread's ucontext_t.
inline constexpr std::uint64_t kSignalContextOffset = 0;

inline constexpr std::uint64_t kSystemCallSize = 2;

inline std::int64_t system_call_result(const ucontext_t& context) {
  return context.uc_mcontext.gregs[REG_RAX];
}

inline void set_system_call_result(ucontext_t& context, std::int64_t result) {
  context.uc_mcontext.gregs[REG_RAX] = result;
}

// A system call puts its result in place of one of its inputs, which is `overwritten`.
inline void repeat_system_call(ucontext_t& context, std::uint64_t overwritten) {
  context.uc_mcontext.gregs[REG_RAX] = static_cast<greg_t>(overwritten);
  context.uc_mcontext.gregs[REG_RIP] -= kSystemCallSize;
}

// Of a thread that has just made one. `overwritten` is as above.
inline long system_call_number(const ucontext_t& /*context*/, std::uint64_t overwritten) {
  return static_cast<long>(overwritten);
}

inline std::uint64_t system_call_argument(const ucontext_t& context, int index,
                                          std::uint64_t /*overwritten*/) {
  static constexpr std::uint8_t kArguments[] = {REG_RDI, REG_RSI, REG_RDX, REG_R10, REG_R8, REG_R9};
  return context.uc_mcontext.gregs[kArguments[index]];
}

// One byte needs no help, and may be data whose neighbours other threads write.
inline bool can_replace_at_once(std::uint64_t address, std::size_t size) {
  return size > 1 && size <= 8 && address % 64 + size <= 64;
}

// By a single store, so that a thread which runs them sees all of the old bytes or all of the new.
inline void replace_code_at_once(std::uint64_t address, const std::uint8_t* bytes,
                                 std::size_t size) {
  const std::uint64_t last_start = (address | 63) - 7;
  auto* const place = reinterpret_cast<char*>(address < last_start ? address : last_start);
  std::uint64_t word = 0;
  __builtin_memcpy(&word, place, sizeof word);
  auto* const changed = reinterpret_cast<std::uint8_t*>(&word);
  for (std::size_t i = 0; i < size; i++)
    changed[address - reinterpret_cast<std::uint64_t>(place) + i] = bytes[i];
  asm volatile("movq %0, (%1)" : : "r"(word), "r"(place) : "memory");
}

}  // namespace mixtrace::machine
