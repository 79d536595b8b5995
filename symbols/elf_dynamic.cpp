// The part of ElfFile that sees a file as the loader does: dynamic symbols and relocations.
#include <libelf.h>

#include "symbols/elf_file_impl.h"

namespace mixtrace::symbols {
namespace {

// Older <elf.h> lack these.
constexpr std::size_t kRelrSizeTag = 35;
constexpr std::size_t kRelrTag = 36;

// Symbols from `first_hashed` on are sorted by bucket. A bucket holds the index of its first
// symbol. Each symbol has its hash in `hashes`, with the low bit set on the last one of a bucket.
struct GnuHash {
  explicit GnuHash(Bytes bytes) {
    const Table<std::uint32_t> header(bytes);
    const std::uint64_t buckets_offset =
        16 + 8 * std::uint64_t{header[2]};  // After a Bloom filter.
    const std::uint64_t buckets_size = 4 * std::uint64_t{header[0]};
    first_hashed = header[1];
    filter = Table<std::uint64_t>(slice(bytes, 16, buckets_offset - 16));
    filter_shift = header[3] % 32;
    buckets = Table<std::uint32_t>(slice(bytes, buckets_offset, buckets_size));
    hashes = Table<std::uint32_t>(slice(bytes, buckets_offset + buckets_size));
  }

  // Most names are looked for in many files that lack them, and this touches just one word.
  bool may_have(std::uint32_t hash) const {
    const std::uint64_t bits = std::uint64_t{1} << hash % 64 | std::uint64_t{1}
                                                                   << (hash >> filter_shift) % 64;
    return filter.empty() || (filter[hash / 64 & (filter.size() - 1)] & bits) == bits;
  }
  bool has(std::size_t index) const {
    return index != 0 && index >= first_hashed && index - first_hashed < hashes.size();
  }
  bool ends_bucket(std::size_t index) const { return (hashes[index - first_hashed] & 1) != 0; }

  // With nothing to hash, GNU ld writes a fixed table whose `first_hashed` means nothing.
  bool empty() const {
    for (std::size_t i = 0; i < buckets.size(); i++) {
      if (buckets[i] != 0) return false;
    }
    return true;
  }

  std::size_t first_hashed = 0;
  unsigned filter_shift = 0;
  Table<std::uint64_t> filter;
  Table<std::uint32_t> buckets, hashes;
};

bool has_name(const DynamicTables& tables, const Elf64_Sym& symbol, std::string_view name) {
  const Bytes text = slice(tables.strings, symbol.st_name, name.size() + 1);
  return text.size() > name.size() && text.back() == 0 &&
         std::string_view(reinterpret_cast<const char*>(text.data()), name.size()) == name;
}

// Calls visit(index) for each symbol of this name that the hash table knows.
template <class Visit>
void look_up(const DynamicTables& tables, std::string_view name, Visit visit) {
  if (const GnuHash table(tables.gnu_hash); !table.buckets.empty()) {
    std::uint32_t hash = 5381;  // As elf_gnu_hash(), which would need a copy with a NUL.
    for (const unsigned char letter : name) hash = hash * 33 + letter;
    if (!table.may_have(hash)) return;
    for (std::size_t i = table.buckets[hash % table.buckets.size()]; table.has(i); i++) {
      const bool same_hash = (table.hashes[i - table.first_hashed] | 1) == (hash | 1);
      if (same_hash && has_name(tables, tables.symbols[i], name)) visit(i);
      if (table.ends_bucket(i)) break;
    }
  } else if (const std::size_t buckets = tables.sysv_hash[0]; buckets != 0) {
    // Two counts, the buckets, and for each symbol the next of its bucket. A chain may be a cycle.
    std::size_t i = tables.sysv_hash[2 + elf_hash(std::string(name).c_str()) % buckets];
    for (std::size_t left = tables.symbol_count(); i != 0 && left > 0; left--) {
      if (has_name(tables, tables.symbols[i], name)) visit(i);
      i = tables.sysv_hash[2 + buckets + i];
    }
  }
}

enum class Relocation { kOther, kAbsolute, kGlobalData, kJumpSlot, kRelative };

Relocation classify(std::uint16_t machine, const Elf64_Rela& relocation) {
  const auto type = ELF64_R_TYPE(relocation.r_info);
  if (machine == EM_X86_64) {
    if (type == R_X86_64_RELATIVE || type == R_X86_64_IRELATIVE) return Relocation::kRelative;
    if (type == R_X86_64_64) return Relocation::kAbsolute;
    if (type == R_X86_64_GLOB_DAT) return Relocation::kGlobalData;
    if (type == R_X86_64_JUMP_SLOT) return Relocation::kJumpSlot;
  } else if (machine == EM_AARCH64) {
    if (type == R_AARCH64_RELATIVE || type == R_AARCH64_IRELATIVE) return Relocation::kRelative;
    if (type == R_AARCH64_ABS64) return Relocation::kAbsolute;
    if (type == R_AARCH64_GLOB_DAT) return Relocation::kGlobalData;
    if (type == R_AARCH64_JUMP_SLOT) return Relocation::kJumpSlot;
  }
  return Relocation::kOther;
}

template <class Visit>
void for_each_relocation(const DynamicTables& tables, std::size_t first, Visit visit) {
  for (std::size_t i = first; i < tables.relocations.size(); i++) visit(tables.relocations[i]);
  for (std::size_t i = 0; i < tables.plt_relocations.size(); i++) visit(tables.plt_relocations[i]);
}

// RELR: an even entry is an address, and an odd one a bitmap of the 63 words that come next.
template <class Visit>
void for_each_packed_address(const Table<std::uint64_t>& entries, Visit visit) {
  std::uint64_t next = 0;
  for (std::size_t i = 0; i < entries.size(); i++) {
    const std::uint64_t entry = entries[i];
    if ((entry & 1) == 0) {
      visit(entry);
      next = entry + 8;
      continue;
    }
    for (unsigned bit = 1; bit < 64; bit++, next += 8) {
      if ((entry >> bit & 1) != 0) visit(next);
    }
  }
}

bool is_function(const Elf64_Sym& symbol) {
  return ELF64_ST_TYPE(symbol.st_info) == STT_FUNC ||
         ELF64_ST_TYPE(symbol.st_info) == STT_GNU_IFUNC;
}

// Assembly and weak references often leave a symbol without a type.
bool may_be_code(const ElfFile::Impl& file, const Elf64_Sym& symbol) {
  if (ELF64_ST_TYPE(symbol.st_info) != STT_NOTYPE) return is_function(symbol);
  return symbol.st_shndx == SHN_UNDEF || file.is_code(symbol.st_value);
}

}  // namespace

DynamicTables read_dynamic_tables(const ElfFile::Impl& file, Table<Elf64_Dyn> entries) {
  DynamicTables tables;
  const auto bytes_at = [&](std::uint64_t address, std::uint64_t size = UINT64_MAX) {
    return address != 0 ? slice(file.bytes_from(address), 0, size) : Bytes();
  };
  std::uint64_t values[kRelrTag + 1] = {};
  std::vector<std::uint64_t> needed;
  for (std::size_t i = 0; entries[i].d_tag != DT_NULL; i++) {
    const auto tag = static_cast<std::uint64_t>(entries[i].d_tag);
    const std::uint64_t value = entries[i].d_un.d_val;
    if (tag < std::size(values)) values[tag] = value;
    if (tag == DT_NEEDED) needed.push_back(value);
    if (tag == DT_GNU_HASH) tables.gnu_hash = bytes_at(value);
    if (tag == DT_VERSYM) tables.versions = Table<Elf64_Versym>(bytes_at(value));
    if (tag == DT_RELACOUNT) tables.relative_count = value;
  }
  tables.strings = bytes_at(values[DT_STRTAB], values[DT_STRSZ]);
  tables.symbols = Table<Elf64_Sym>(bytes_at(values[DT_SYMTAB]));
  tables.sysv_hash = Table<std::uint32_t>(bytes_at(values[DT_HASH]));
  tables.relocations = Table<Elf64_Rela>(bytes_at(values[DT_RELA], values[DT_RELASZ]));
  if (values[DT_PLTREL] == DT_RELA) {
    tables.plt_relocations = Table<Elf64_Rela>(bytes_at(values[DT_JMPREL], values[DT_PLTRELSZ]));
  }
  tables.packed_relocations =
      Table<std::uint64_t>(bytes_at(values[kRelrTag], values[kRelrSizeTag]));
  tables.soname = string_at(tables.strings, values[DT_SONAME]);
  tables.rpath = string_at(tables.strings, values[DT_RPATH]);
  tables.runpath = string_at(tables.strings, values[DT_RUNPATH]);
  for (const std::uint64_t offset : needed)
    tables.needed.push_back(string_at(tables.strings, offset));
  return tables;
}

// No entry of PT_DYNAMIC gives it, as the loader never needs it.
std::size_t DynamicTables::symbol_count() const {
  std::size_t last = 0;
  if (sysv_hash[1] != 0) {
    last = sysv_hash[1] - 1;
  } else if (const GnuHash table(gnu_hash); !table.empty()) {
    for (std::size_t i = 0; i < table.buckets.size(); i++) {
      last = std::max<std::size_t>(last, table.buckets[i]);
    }
    while (table.has(last) && !table.ends_bucket(last)) last++;
  } else {
    for_each_relocation(*this, relative_count, [&](const Elf64_Rela& relocation) {
      last = std::max<std::size_t>(last, ELF64_R_SYM(relocation.r_info));
    });
  }
  return std::min(last + 1, symbols.size());
}

std::vector<ExportedFunction> ElfFile::find_exports(std::string_view name) const {
  const DynamicTables& tables = impl_->dynamic;
  std::vector<ExportedFunction> found;
  look_up(tables, name, [&](std::size_t index) {
    const Elf64_Sym symbol = tables.symbols[index];
    if (symbol.st_shndx == SHN_UNDEF || !may_be_code(*impl_, symbol)) return;
    found.push_back({.address = symbol.st_value,
                     .size = symbol.st_size,
                     .indirect = ELF64_ST_TYPE(symbol.st_info) == STT_GNU_IFUNC});
    if (!tables.is_superseded(index)) std::swap(found.front(), found.back());
  });
  return found;
}

std::optional<std::uint64_t> ElfFile::find_exported_variable(std::string_view name) const {
  std::optional<std::uint64_t> address;
  look_up(impl_->dynamic, name, [&](std::size_t index) {
    const Elf64_Sym symbol = impl_->dynamic.symbols[index];
    if (symbol.st_shndx != SHN_UNDEF && ELF64_ST_TYPE(symbol.st_info) == STT_OBJECT)
      address = symbol.st_value;
  });
  return address;
}

bool ElfFile::imports(std::string_view name) const {
  const DynamicTables& tables = impl_->dynamic;
  bool found = false;
  look_up(tables, name,
          [&](std::size_t index) { found |= tables.symbols[index].st_shndx == SHN_UNDEF; });
  // A SysV table knows every symbol. A GNU table leaves out most undefined ones, which come first.
  const GnuHash table(tables.gnu_hash);
  if (table.buckets.empty()) return found;
  const std::size_t unhashed =
      table.empty() ? tables.symbol_count() : std::min(table.first_hashed, tables.symbols.size());
  for (std::size_t i = 1; i < unhashed && !found; i++) {
    const Elf64_Sym symbol = tables.symbols[i];
    found = symbol.st_shndx == SHN_UNDEF && has_name(tables, symbol, name);
  }
  return found;
}

std::vector<ImportSlot> ElfFile::import_slots() const {
  const DynamicTables& tables = impl_->dynamic;
  std::vector<ImportSlot> slots;
  for_each_relocation(tables, tables.relative_count, [&](const Elf64_Rela& relocation) {
    const Relocation kind = classify(machine(), relocation);
    if (kind != Relocation::kJumpSlot && kind != Relocation::kGlobalData) return;
    const Elf64_Sym symbol = tables.symbols[ELF64_R_SYM(relocation.r_info)];
    if (kind == Relocation::kGlobalData && !may_be_code(*impl_, symbol)) return;
    const std::string_view name = string_at(tables.strings, symbol.st_name);
    if (!name.empty()) slots.push_back({.address = relocation.r_offset, .name = name});
  });
  // DT_RELA may include the relocations of DT_JMPREL.
  std::sort(slots.begin(), slots.end(), [](auto& a, auto& b) { return a.address < b.address; });
  const auto same_slot = [](auto& a, auto& b) { return a.address == b.address; };
  slots.erase(std::unique(slots.begin(), slots.end(), same_slot), slots.end());
  return slots;
}

std::vector<std::uint64_t> ElfFile::relocated_pointers() const {
  const DynamicTables& tables = impl_->dynamic;
  std::vector<std::uint64_t> pointers;
  for_each_relocation(tables, 0, [&](const Elf64_Rela& relocation) {
    const Relocation kind = classify(machine(), relocation);
    if (kind == Relocation::kRelative) pointers.push_back(relocation.r_addend);
    if (kind != Relocation::kAbsolute) return;
    const Elf64_Sym symbol = tables.symbols[ELF64_R_SYM(relocation.r_info)];
    if (symbol.st_shndx != SHN_UNDEF) pointers.push_back(symbol.st_value + relocation.r_addend);
  });
  for_each_packed_address(tables.packed_relocations, [&](std::uint64_t address) {
    const Table<std::uint64_t> words(bytes_from(address));
    if (!words.empty()) pointers.push_back(words[0]);
  });
  return pointers;
}

}  // namespace mixtrace::symbols
