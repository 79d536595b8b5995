#include <elf.h>

#include "arch/aarch64/decoder/encoding.h"
#include "arch/code_facts.h"
#include "protocol/ring.h"

namespace mixtrace::planner {

int dwarf_stack_pointer() { return 31; }
int dwarf_program_counter() { return 32; }

void set_dwarf_registers(const protocol::Wait& wait, std::uint64_t* registers) {
  constexpr int kFramePointer = 29;
  registers[a64::kAnchor] = wait.anchor;
  registers[kFramePointer] = wait.frame_pointer;
  registers[a64::kLink] = wait.link;
  registers[dwarf_stack_pointer()] = wait.stack_pointer;
}

std::uint64_t undo_call(std::uint64_t* registers, std::uint64_t /*top_of_stack*/) {
  return registers[a64::kLink];
}

std::uint16_t native_machine() { return EM_AARCH64; }

// The architecture demands it. Where a processor falls short, the kernel traps the reading.
bool cycle_counter_is_reliable() { return true; }

std::uint64_t read_cycle_counter() {
  std::uint64_t ticks = 0;
  asm volatile("isb; mrs %0, cntvct_el0" : "=r"(ticks) : : "memory");
  return ticks;
}

const char* vdso_clock_symbol() { return "__kernel_clock_gettime"; }

}  // namespace mixtrace::planner
