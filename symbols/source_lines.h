// Source positions and signatures from DWARF, in the file itself or in its debug file. A unit is
// read when an address in it is first asked about. Thread-safe.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "symbols/elf_file.h"
#include "symbols/signature.h"

namespace mixtrace::symbols {

struct SourceLine {
  std::string file;  // Relative to the compilation directory if below it.
  std::uint32_t line = 0;
  std::string_view directory;  // The compilation directory. Lives as long as the SourceLines.

  friend bool operator==(const SourceLine&, const SourceLine&) = default;
};

struct InlinedFunction {
  std::string symbol;  // Mangled, made up, or as the simple style would show it.
  std::optional<SourceLine> definition;
};

// One of the functions that an instruction belongs to.
struct SourceFrame {
  const InlinedFunction* inlined = nullptr;  // Lives as long as the SourceLines.
  std::optional<SourceLine> position;        // Of the instruction, or of the next frame's call.
};

class SourceLines {
 public:
  explicit SourceLines(std::shared_ptr<const ElfFile> file);
  ~SourceLines();

  bool available() const;
  // Where the function that starts at this address is defined.
  std::optional<SourceLine> of_function(std::uint64_t address);
  std::optional<SourceLine> of_instruction(std::uint64_t address);
  // Where the code that starts at this address begins. It reads only the unit's line table.
  std::optional<SourceLine> first_line_at(std::uint64_t address);
  // A symbol that names the Fortran procedure which starts there, or which owns that OpenMP region.
  // Empty for another language, and nothing if DWARF does not tell.
  std::optional<std::string> fortran_name_at(std::uint64_t address);
  // For an instruction of the function, or the part of one, that begins at `start`. The first frame
  // is that function. The others are inlined into it, outermost first.
  std::vector<SourceFrame> frames_at(std::uint64_t start, std::uint64_t address);

  // Of the function that starts at this address.
  std::optional<Signature> signature_of(std::uint64_t address);
  // The first of that name. This reads all units up to its own.
  std::optional<ValueType> find_enum(std::string_view name);

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace mixtrace::symbols
