// Source positions and signatures from DWARF, in the file itself or in its debug file. Not
// thread-safe.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "symbols/elf_file.h"
#include "symbols/signature.h"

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

  // Of the function that starts at this address.
  std::optional<Signature> signature_of(std::uint64_t address);
  // The first of that name. This reads all units up to its own.
  std::optional<ValueType> find_enum(std::string_view name);

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace mixtrace::symbols
