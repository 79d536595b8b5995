// Unwinds the stack of a thread that waits in its crash handler.
#pragma once

#include <cstdint>
#include <vector>

#include "protocol/messages.h"
#include "symbols/elf_file.h"

namespace mixtrace::recorder {

// A loaded ELF file. It starts with its header.
struct MappedFile {
  std::uint64_t begin = 0, end = 0;
  const symbols::ElfFile* elf = nullptr;  // Null for the runtime, which signs no return address.
  std::uint64_t bias = 0;

  bool contains(std::uint64_t address) const { return address >= begin && address < end; }
};

// An address inside each frame's current instruction, innermost first. There is only `crash.pc` if
// we may not read the process.
std::vector<std::uint64_t> unwind_remote_stack(int pid, const protocol::Crash& crash,
                                               const std::vector<MappedFile>& files);

}  // namespace mixtrace::recorder
