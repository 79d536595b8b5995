// The functions of one file, from .symtab, a separate debug file, .dynsym and the unwind tables.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "symbols/elf_file.h"

namespace mixtrace::symbols {

// What the unwind table says of the stack at a function's first byte.
enum class StartFrame : std::uint8_t {
  kUnknown,  // No entry covers it.
  kCalled,   // As just after a call.
  kOther,    // Part of another function's frame, a signal trampoline, or the outermost frame.
};

struct FunctionSymbol {
  std::uint64_t address = 0;
  std::uint64_t size = 0;  // Never reaches into the next function, nor past the file's code.
  std::string_view name;   // Mangled, without a version. Empty if known only from unwind tables.
  std::vector<std::string_view> aliases;  // Other names of the same address.
  StartFrame start_frame = StartFrame::kUnknown;
  bool indirect = false;  // An ifunc's resolver.
  // One of its names is weak or outdated, as a library gives them. Others may be there because the
  // linker has folded identical functions.
  bool has_declared_alias = false;
};

struct VariableSymbol {
  std::uint64_t address = 0, size = 0;
  std::string_view name;  // Mangled, without a version.
};

class FunctionTable {
 public:
  // Looks for a debug file by build id and by debuglink if the file has no .symtab.
  // `saved` are further names, which must outlive the table.
  explicit FunctionTable(std::shared_ptr<const ElfFile> file,
                         std::span<const FunctionSymbol> saved = {});

  // By address, one for each, in executable segments and outside the PLT sections.
  std::span<const FunctionSymbol> functions() const { return functions_; }
  const FunctionSymbol* containing(std::uint64_t address) const;

  // By address, one for each, without thread-local ones. They are read anew each time.
  std::vector<VariableSymbol> variables() const;

  // No .symtab was found, here or in a debug file, and no names were saved.
  bool stripped() const { return stripped_; }

  // Whether .symtab lists a Fortran source file, or the file has a Fortran main program.
  bool has_fortran() const;

 private:
  std::shared_ptr<const ElfFile> file_;
  std::shared_ptr<const ElfFile> debug_file_;
  std::vector<FunctionSymbol> functions_;
  bool stripped_ = false;
};

// By the section headers.
bool is_in_plt(const ElfFile& file, std::uint64_t address);

// The function in .dynsym that holds the address. It searches the symbols one by one, which for a
// few addresses is far quicker than making a FunctionTable.
std::optional<FunctionSymbol> exported_function_at(const ElfFile& file, std::uint64_t address);

}  // namespace mixtrace::symbols
