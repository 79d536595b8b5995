// .eh_frame, which survives stripping: one entry (FDE) for each function, with a small program that
// tells how to find the caller's frame. What many entries share is in a common entry (CIE).
//
// libdw splits the section into entries. The programs are run here, as libdw's interpreter
// allocates for each entry, and cannot list the entries' ranges.
#pragma once

#include <vector>

#include "symbols/bytes.h"
#include "symbols/function_table.h"

namespace mixtrace::symbols {

class UnwindTable {
 public:
  struct Entry {
    std::uint64_t start = 0, end = 0;
    Bytes program;
    std::size_t common = 0;
    std::uint64_t program_address = 0;
  };

  // The rules in force at one address, as far as they matter here.
  struct Row {
    bool is_known = true;
    bool cfa_is_expression = false;
    bool has_return_address = true;
    std::uint64_t cfa_register = UINT64_MAX;
    std::uint64_t cfa_offset = 0;
  };

  struct Common {
    std::uint64_t code_alignment = 0, data_alignment = 0, return_register = 0;
    std::uint8_t address_encoding = 0;
    bool has_augmentation_data = false;
    bool is_signal_frame = false;
    Row first_row;
  };

  // Malformed entries are left out. The file must outlive the table.
  explicit UnwindTable(const ElfFile& file);

  std::span<const Entry> entries() const { return entries_; }  // By address.
  const Entry* entry_holding(std::uint64_t address) const;     // Null if there is none.
  StartFrame frame_at(const Entry& entry, std::uint64_t address) const;
  // The addresses of the one-byte instructions that say where the function around `address` signs
  // its return address, on AArch64.
  std::vector<std::uint64_t> signing_instructions(std::uint64_t address) const;

 private:
  std::uint16_t machine_;
  std::vector<Common> commons_;
  std::vector<Entry> entries_;
};

}  // namespace mixtrace::symbols
