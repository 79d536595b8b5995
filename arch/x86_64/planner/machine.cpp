#include <elf.h>
#include <sys/mman.h>

#include "arch/code_facts.h"
#include "protocol/ring.h"
#include "utils/files.h"

namespace mixtrace::planner {

int code_protection(const symbols::ElfFile& /*file*/) { return PROT_EXEC; }

int dwarf_stack_pointer() { return 7; }
int dwarf_program_counter() { return 16; }

void set_dwarf_registers(const protocol::Wait& wait, std::uint64_t* registers) {
  constexpr int kRbx = 3, kRbp = 6;
  registers[kRbx] = wait.anchor;
  registers[kRbp] = wait.frame_pointer;
  registers[dwarf_stack_pointer()] = wait.stack_pointer;
}

std::uint64_t undo_call(std::uint64_t* registers, std::uint64_t top_of_stack) {
  registers[dwarf_stack_pointer()] += sizeof top_of_stack;
  return top_of_stack;
}

std::uint16_t native_machine() { return EM_X86_64; }

// The kernel watches the counter, and stops using it if it drifts or differs between CPUs.
bool cycle_counter_is_reliable() {
  return read_file("/sys/devices/system/clocksource/clocksource0/current_clocksource") == "tsc\n";
}

std::uint64_t read_cycle_counter() {
  __builtin_ia32_lfence();
  return __builtin_ia32_rdtsc();
}

const char* vdso_clock_symbol() { return "__vdso_clock_gettime"; }

}  // namespace mixtrace::planner
