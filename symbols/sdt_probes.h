// SystemTap's statically defined probes. Each is a nop in the code, and a note that names it.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "symbols/elf_file.h"

namespace mixtrace::symbols {

struct SdtProbe {
  std::string_view provider, name;
  std::string_view arguments;  // Operands in assembly, as in "-4@%edi".
  std::uint64_t address = 0;
  std::uint64_t semaphore = 0;  // If not 0, a 16-bit counter that the code tests first.
};

std::vector<SdtProbe> read_sdt_probes(const ElfFile& file);

}  // namespace mixtrace::symbols
