// Source positions from DWARF, in the file itself or in its debug file. Not thread-safe.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "symbols/elf_file.h"

namespace mixtrace::symbols {

struct SourceLine {
  std::string file;  // Relative to the compilation directory if below it.
  std::uint32_t line = 0;
};

class SourceLines {
 public:
  explicit SourceLines(std::shared_ptr<const ElfFile> file);
  ~SourceLines();

  bool available() const;
  // Where the function that starts at this address is defined.
  std::optional<SourceLine> of_function(std::uint64_t address);
  std::optional<SourceLine> of_instruction(std::uint64_t address);

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace mixtrace::symbols
