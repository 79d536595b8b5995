#include "arch/aarch64/planner/branch_protection.h"

#include <elf.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#include "arch/code_facts.h"
#include "symbols/bytes.h"

namespace mixtrace::planner {

using symbols::record_at;

// The segment holds one note: its header, "GNU", and properties padded to eight bytes.
bool asks_for_guarded_pages(const symbols::ElfFile& file) {
  struct Property {
    std::uint32_t type, size, value;
  };
  const auto header = record_at<Elf64_Ehdr>(file.content());
  for (std::size_t index = 0; index < header.e_phnum; index++) {
    const auto segment =
        record_at<Elf64_Phdr>(file.content(), header.e_phoff + index * sizeof(Elf64_Phdr));
    if (segment.p_type != PT_GNU_PROPERTY) continue;
    for (std::uint64_t at = sizeof(Elf64_Nhdr) + sizeof "GNU"; at < segment.p_filesz;) {
      const auto property = record_at<Property>(file.content(), segment.p_offset + at);
      if (property.type == 0) break;
      if (property.type == GNU_PROPERTY_AARCH64_FEATURE_1_AND)
        return (property.value & GNU_PROPERTY_AARCH64_FEATURE_1_BTI) != 0;
      at += 8 + (property.size + 7ULL) / 8 * 8;
    }
  }
  return false;
}

int code_protection(const symbols::ElfFile& file) {
  const bool is_guarded =
      (::getauxval(AT_HWCAP2) & HWCAP2_BTI) != 0 && asks_for_guarded_pages(file);
  return PROT_EXEC | (is_guarded ? PROT_BTI : 0);
}

}  // namespace mixtrace::planner
