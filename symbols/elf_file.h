// A 64-bit ELF file, mapped and checked. Addresses are as written in the file, before the loader's
// bias. Opening is cheap, as it happens for every library of a program. All methods are
// thread-safe, and views stay valid as long as the object.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace mixtrace::symbols {

struct Segment {  // PT_LOAD
  std::uint64_t address = 0, memory_size = 0, file_size = 0;
  std::uint32_t flags = 0;  // PF_R, PF_W, PF_X
};

struct Section {
  std::string_view name;
  std::uint64_t address = 0, size = 0;
  std::uint32_t type = 0;   // SHT_*
  std::uint64_t flags = 0;  // SHF_*
};

// A word that the loader fills with a symbol's address: a JUMP_SLOT, or a GLOB_DAT of a symbol
// that is not known to be data.
struct ImportSlot {
  std::uint64_t address = 0;
  std::string_view name;  // Without its version.
};

struct ExportedFunction {
  std::uint64_t address = 0, size = 0;
  bool indirect = false;  // An ifunc: the address is its resolver's.
};

class ElfFile {
 public:
  // Throws Error if the file is unreadable, not ELF, not 64-bit little-endian, or malformed.
  static std::shared_ptr<const ElfFile> open(const std::string& path);
  ~ElfFile();

  const std::string& path() const;
  std::span<const std::uint8_t> content() const;
  std::uint16_t machine() const;  // EM_*
  bool is_position_independent() const;
  std::uint64_t entry_point() const;
  std::uint64_t dynamic_address() const;       // Of PT_DYNAMIC; 0 without one.
  std::uint64_t unwind_index_address() const;  // Of .eh_frame_hdr; 0 without one.
  const std::string& build_id() const;         // In hex; may be empty.
  std::string_view interpreter() const;        // Empty in a static program and in most libraries.
  std::string_view soname() const;
  std::span<const std::string_view> needed() const;
  std::string_view rpath() const;
  std::string_view runpath() const;

  std::span<const Segment> segments() const;
  std::span<const Section> sections() const;  // Empty if the headers were stripped.
  const Section* find_section(std::string_view name) const;

  // From `address` to the end of its segment's bytes in the file; empty if there are none.
  std::span<const std::uint8_t> bytes_from(std::uint64_t address) const;

  // Every version of a function that .dynsym defines, the default first. Uses the hash table.
  std::vector<ExportedFunction> find_exports(std::string_view name) const;
  // The address of a variable that .dynsym defines.
  std::optional<std::uint64_t> find_exported_variable(std::string_view name) const;
  // Whether .dynsym has this name undefined.
  bool imports(std::string_view name) const;
  std::vector<ImportSlot> import_slots() const;
  // The addresses in this file that its relocations (RELATIVE, RELR, IRELATIVE, and absolute ones
  // of its own symbols) store in data.
  std::vector<std::uint64_t> relocated_pointers() const;

  struct Impl;  // For the other readers in this folder.
  const Impl& impl() const { return *impl_; }

 private:
  explicit ElfFile(std::unique_ptr<Impl> impl);
  std::unique_ptr<Impl> impl_;
};

}  // namespace mixtrace::symbols
