#include "arch/stopped_thread.h"

#include <algorithm>

#include "arch/code_facts.h"

namespace mixtrace::planner {

// The kernel has stepped back over a system call that it will repeat before it stops the thread.
std::uint64_t next_instruction(const user_regs_struct& registers) { return registers.pc; }

void set_next_instruction(user_regs_struct& registers, std::uint64_t address) {
  registers.pc = address;
}

// The result has overwritten the first argument, and ptrace does not show the kernel's copy.
void repeat_interrupted_wait(user_regs_struct& /*registers*/) {}

void set_dwarf_registers(const user_regs_struct& from, std::uint64_t* registers) {
  std::ranges::copy(from.regs, registers);
  registers[dwarf_stack_pointer()] = from.sp;
}

}  // namespace mixtrace::planner
