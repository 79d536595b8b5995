// The parsed headers of an ElfFile, for the readers in this folder. Nothing changes after open().
//
// The tables are read in place, not through libelf: its handles are not thread-safe, and it finds
// tables by section headers, which a program does not need in order to run.
#pragma once

#include <elf.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "symbols/bytes.h"
#include "symbols/elf_file.h"

namespace mixtrace::symbols {

struct Unmap {
  std::size_t size;
  void operator()(void* base) const { ::munmap(base, size); }
};

// What PT_DYNAMIC points at. A table whose size it does not give reaches to the end of its segment.
struct DynamicTables {
  Bytes strings;
  Table<Elf64_Sym> symbols;
  Table<Elf64_Versym> versions;
  Bytes gnu_hash;
  Table<std::uint32_t> sysv_hash;
  Table<Elf64_Rela> relocations;
  Table<Elf64_Rela> plt_relocations;
  Table<std::uint64_t> packed_relocations;  // RELR
  std::size_t relative_count = 0;           // So many RELATIVE ones lead `relocations`.
  std::string_view soname, rpath, runpath;
  std::vector<std::string_view> needed;

  // How many of `symbols` belong to .dynsym.
  std::size_t symbol_count() const;
  // Whether the symbol is an old version, kept for programs linked long ago.
  bool is_superseded(std::size_t index) const { return (versions[index] & 0x8000) != 0; }
};

struct ElfFile::Impl {
  std::string path;
  struct stat status {};
  std::unique_ptr<void, Unmap> mapping{nullptr, Unmap{0}};
  Bytes content;

  Elf64_Ehdr header{};
  std::vector<Segment> segments;  // By address.
  std::vector<Bytes> segment_bytes;
  std::vector<Section> sections;
  Table<Elf64_Shdr> section_headers;  // One for each of `sections`.

  std::uint64_t dynamic_address = 0;
  std::uint64_t eh_frame_header_address = 0;
  std::string build_id;
  std::string_view interpreter;
  DynamicTables dynamic;

  const Segment* segment_at(std::uint64_t address) const;
  Bytes bytes_from(std::uint64_t address) const;
  bool is_code(std::uint64_t address) const;
  Bytes section_bytes(std::size_t index) const;
  Bytes section_bytes(const Section& section) const {
    return section_bytes(&section - sections.data());
  }
};

DynamicTables read_dynamic_tables(const ElfFile::Impl& file, Table<Elf64_Dyn> entries);

}  // namespace mixtrace::symbols
