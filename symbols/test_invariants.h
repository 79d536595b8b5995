// For the property test and the fuzzer: what must hold for any input at all.
#pragma once

#include <sys/mman.h>

#include <string>

#include "symbols/function_table.h"
#include "symbols/source_lines.h"
#include "utils/error.h"
#include "utils/files.h"
#include "utils/unique_fd.h"

namespace mixtrace::symbols {

enum class Verdict { kRefused, kSound, kBroken };

// Puts these bytes through every reader.
inline Verdict read_everything(std::string_view content) {
  const UniqueFd fd(::memfd_create("elf", MFD_CLOEXEC));
  if (!write_all(fd.get(), content)) return Verdict::kBroken;
  std::shared_ptr<const ElfFile> file;
  try {
    file = ElfFile::open("/proc/self/fd/" + std::to_string(fd.get()));
  } catch (const Error&) {
    return Verdict::kRefused;
  }
  file->relocated_pointers();
  for (const ImportSlot& slot : file->import_slots()) file->imports(slot.name);

  const FunctionTable table(file);
  SourceLines lines(file);
  std::uint64_t previous_end = 0;
  for (const FunctionSymbol& function : table.functions()) {
    if (function.address < previous_end || function.size == 0 ||
        function.size > file->bytes_from(function.address).size() ||
        table.containing(function.address + function.size - 1) != &function) {
      return Verdict::kBroken;
    }
    previous_end = function.address + function.size;
    file->find_exports(function.name);
    lines.of_function(function.address);
    lines.of_instruction(previous_end - 1);
  }
  return Verdict::kSound;
}

}  // namespace mixtrace::symbols
