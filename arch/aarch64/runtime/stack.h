// What a walk over the stack needs to know about aarch64. arch/x86_64/runtime/stack.h explains each
// part.
#pragma once

#include <signal.h>
#include <ucontext.h>

#include <cstdint>

namespace mixtrace::machine {

inline constexpr int kAnchorNumber = 19, kFramePointerNumber = 29, kStackPointerNumber = 31;
inline constexpr int kProgramCounterNumber = 32;
inline constexpr int kLinkNumber = 30;

inline std::uint64_t* register_in(ucontext_t& context, int number) {
  if (number == kStackPointerNumber)
    return reinterpret_cast<std::uint64_t*>(&context.uc_mcontext.sp);
  if (static_cast<unsigned>(number) > kLinkNumber) return nullptr;
  return reinterpret_cast<std::uint64_t*>(&context.uc_mcontext.regs[number]);
}

struct StackRegisters {
  std::uint64_t program_counter, stack_pointer, frame_pointer, anchor, link;
};

[[gnu::always_inline]] inline StackRegisters own_stack_registers() {
  StackRegisters own;
  register StackRegisters* place asm("x0") = &own;
  asm volatile("1: adr x16, 1b; mov x17, sp; stp x16, x17, [%0]; stp x29, x19, [%0, 16]"
               :
               : "r"(place)
               : "x16", "x17", "x30", "memory");
  return own;
}

inline constexpr std::uint64_t kCallPushes = 0;

// These are hints, which do nothing on a processor that signs nothing.
inline std::uint64_t without_signature(std::uint64_t return_address) {
  register std::uint64_t link asm("x30") = return_address;
  asm("hint 7" : "+r"(link));  // xpaclri
  return link;
}

template <bool kWithSecondKey>
std::uint64_t with_signature(std::uint64_t address, std::uint64_t frame_address) {
  register std::uint64_t pointer asm("x17") = address;
  register std::uint64_t modifier asm("x16") = frame_address;
  asm("hint %2" : "+r"(pointer) : "r"(modifier), "i"(kWithSecondKey ? 10 : 8));  // paci[ab]1716
  return pointer;
}

// The model cannot tell the key: signatures are so short that both keys may give the same.
inline std::uint64_t signed_like(std::uint64_t address, std::uint64_t model,
                                 std::uint64_t frame_address, bool with_second_key) {
  const auto sign = with_second_key ? with_signature<true> : with_signature<false>;
  return sign(without_signature(model), frame_address) == model ? sign(address, frame_address) : 0;
}

inline constexpr std::uint64_t kCodeWindow = 16;

inline std::uint32_t instruction_at(std::uint64_t address) {
  return *reinterpret_cast<const std::uint32_t*>(address & ~std::uint64_t{3});
}

struct CallTarget {
  std::uint64_t address = 0;
  std::uint64_t slot = 0;
};

inline CallTarget target_of_call_before(std::uint64_t return_address) {
  const std::uint32_t word = instruction_at(return_address - 4);
  if ((word & 0xfc000000) != 0x94000000) return {};  // bl
  return {.address = return_address - 4 + std::int64_t{static_cast<std::int32_t>(word << 6) >> 4}};
}

inline std::uint64_t slot_of_stub(std::uint64_t address) {
  if (instruction_at(address) == 0xd503245f) address += 4;  // bti c
  const std::uint32_t page = instruction_at(address), load = instruction_at(address + 4);
  // adrp x16, PAGE; ldr x17, [x16, OFFSET]
  if ((page & 0x9f00001f) != 0x90000010 || (load & 0xffc003ff) != 0xf9400211) return 0;
  const std::int64_t pages =
      std::int64_t{static_cast<std::int32_t>(page << 8) >> 13} * 4 + (page >> 29 & 3);
  return (address & ~std::uint64_t{0xfff}) + pages * 4096 + std::uint64_t{load >> 10 & 0xfff} * 8;
}

inline bool is_signal_return(std::uint64_t address) {
  // mov x8, SYS_rt_sigreturn; svc 0
  return instruction_at(address) == 0xd2801168 && instruction_at(address + 4) == 0xd4000001;
}

inline constexpr std::uint64_t kSignalContextOffset = sizeof(siginfo_t);

inline constexpr std::uint64_t kSystemCallSize = 4;

inline std::int64_t system_call_result(const ucontext_t& context) {
  return static_cast<std::int64_t>(context.uc_mcontext.regs[0]);
}

inline void set_system_call_result(ucontext_t& context, std::int64_t result) {
  context.uc_mcontext.regs[0] = result;
}

inline void repeat_system_call(ucontext_t& context, std::uint64_t overwritten) {
  context.uc_mcontext.regs[0] = overwritten;
  context.uc_mcontext.pc -= kSystemCallSize;
}

inline long system_call_number(const ucontext_t& context, std::uint64_t /*overwritten*/) {
  return static_cast<long>(context.uc_mcontext.regs[8]);
}

inline std::uint64_t system_call_argument(const ucontext_t& context, int index,
                                          std::uint64_t overwritten) {
  return index == 0 ? overwritten : context.uc_mcontext.regs[index];
}

inline bool can_replace_at_once(std::uint64_t /*address*/, std::size_t size) { return size == 4; }

// Beside running threads the planner only has one branch replaced by another, which the
// architecture allows.
inline void replace_code_at_once(std::uint64_t address, const std::uint8_t* bytes,
                                 std::size_t /*size*/) {
  std::uint32_t word = 0;
  __builtin_memcpy(&word, bytes, sizeof word);
  *reinterpret_cast<volatile std::uint32_t*>(address) = word;
}

}  // namespace mixtrace::machine
