#include "arch/stopped_thread.h"

#include <algorithm>
#include <cerrno>

namespace mixtrace::planner {
namespace {

// The kernel's own results, which make it step back over the system call when the thread goes on.
constexpr std::int64_t kRestartSys = -512, kRestartUnlessHandled = -514, kRestartBlock = -516;
constexpr std::uint64_t kRestartedCallSize = 2;

// 0 unless it has stopped in a system call.
std::int64_t result_of_system_call(const user_regs_struct& registers) {
  return static_cast<std::int64_t>(registers.orig_rax) >= 0
             ? static_cast<std::int64_t>(registers.rax)
             : 0;
}

std::uint64_t step_back(const user_regs_struct& registers) {
  const std::int64_t result = result_of_system_call(registers);
  return result <= kRestartSys && result >= kRestartBlock ? kRestartedCallSize : 0;
}

}  // namespace

std::uint64_t next_instruction(const user_regs_struct& registers) {
  return registers.rip - step_back(registers);
}

void set_next_instruction(user_regs_struct& registers, std::uint64_t address) {
  registers.rip = address + step_back(registers);
}

void repeat_interrupted_wait(user_regs_struct& registers) {
  if (result_of_system_call(registers) == -EINTR) registers.rax = kRestartUnlessHandled;
}

void set_dwarf_registers(const user_regs_struct& from, std::uint64_t* registers) {
  const std::uint64_t by_number[] = {from.rax, from.rdx, from.rcx, from.rbx, from.rsi, from.rdi,
                                     from.rbp, from.rsp, from.r8,  from.r9,  from.r10, from.r11,
                                     from.r12, from.r13, from.r14, from.r15};
  std::ranges::copy(by_number, registers);
}

}  // namespace mixtrace::planner
