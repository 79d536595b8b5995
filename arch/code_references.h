// Finds who uses a function, without disassembling the file.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "symbols/elf_file.h"
#include "symbols/function_table.h"

namespace mixtrace::planner {

struct CodeReference {
  std::uint64_t address = 0;  // Inside the instruction.
  std::uint64_t target = 0;
};

// Adds the instructions of `function` that call one of the targets, jump far to it, or put its
// address into a register. `targets` are sorted, and there is at least one.
void find_references(const symbols::ElfFile& file, const symbols::FunctionSymbol& function,
                     std::span<const std::uint64_t> targets, std::vector<CodeReference>& found);

}  // namespace mixtrace::planner
