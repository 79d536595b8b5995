#include "symbols/elf_file.h"

#include <fcntl.h>

#include <cerrno>

#include "symbols/elf_file_impl.h"
#include "utils/error.h"
#include "utils/unique_fd.h"

namespace mixtrace::symbols {
namespace {

constexpr const char* kRebuild = "rebuild or reinstall it";

[[noreturn]] void refuse(const ElfFile::Impl& file, const std::string& cause,
                         const std::string& remedy = {}) {
  throw Error("cannot read " + file.path, cause, remedy);
}

void map_file(ElfFile::Impl& file) {
  // O_NONBLOCK, or opening a FIFO would wait for a writer.
  const UniqueFd fd(::open(file.path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY));
  if (!fd || ::fstat(fd.get(), &file.status) != 0) refuse(file, errno_text(errno));
  if (S_ISDIR(file.status.st_mode)) refuse(file, "it is a directory");
  if (!S_ISREG(file.status.st_mode)) refuse(file, "it is not a regular file");
  const auto size = static_cast<std::size_t>(file.status.st_size);
  if (size == 0) refuse(file, "it is empty", kRebuild);
  void* base = ::mmap(nullptr, size, PROT_READ, MAP_PRIVATE, fd.get(), 0);
  if (base == MAP_FAILED) refuse(file, errno_text(errno));
  file.mapping = {base, Unmap{size}};
  file.content = {static_cast<const std::uint8_t*>(base), size};
}

void read_file_header(ElfFile::Impl& file) {
  if (file.content.size() < SELFMAG || std::memcmp(file.content.data(), ELFMAG, SELFMAG) != 0) {
    refuse(file, "it is not an ELF file");
  }
  if (file.content.size() < sizeof file.header) refuse(file, "it is truncated", kRebuild);
  file.header = record_at<Elf64_Ehdr>(file.content);
  if (file.header.e_ident[EI_CLASS] != ELFCLASS64 || file.header.e_ident[EI_DATA] != ELFDATA2LSB) {
    refuse(file, "it is not a 64-bit little-endian file", "build it for x86-64 or AArch64");
  }
}

// The loader ignores section headers, so a file with broken ones runs, and counts as stripped.
void read_sections(ElfFile::Impl& file) {
  const Elf64_Ehdr& header = file.header;
  if (header.e_shoff == 0 || header.e_shentsize != sizeof(Elf64_Shdr)) return;
  const Table<Elf64_Shdr> headers(slice(file.content, header.e_shoff));
  // Numbers too large for the file header are kept in section 0.
  const std::uint64_t count = header.e_shnum != 0 ? header.e_shnum : headers[0].sh_size;
  const std::size_t names_index =
      header.e_shstrndx != SHN_XINDEX ? header.e_shstrndx : headers[0].sh_link;
  if (count > headers.size()) return;

  file.section_headers =
      Table<Elf64_Shdr>(slice(file.content, header.e_shoff, count * sizeof(Elf64_Shdr)));
  const Bytes names = file.section_bytes(names_index);
  file.sections.reserve(count);
  for (std::size_t i = 0; i < count; i++) {
    const Elf64_Shdr section = headers[i];
    file.sections.push_back({.name = string_at(names, section.sh_name),
                             .address = section.sh_addr,
                             .size = std::min(section.sh_size, UINT64_MAX - section.sh_addr),
                             .type = section.sh_type,
                             .flags = section.sh_flags});
  }
}

// A separate debug file may keep the program headers of the original, without the bytes.
bool is_debug_file(const ElfFile::Impl& file) {
  return std::any_of(file.sections.begin(), file.sections.end(), [](const Section& section) {
    return section.type == SHT_NOBITS && section.name == ".text";
  });
}

std::string find_build_id(Bytes notes, std::uint64_t alignment) {
  const auto aligned = [mask = alignment == 8 ? 7UL : 3UL](std::uint64_t offset) {
    return (offset + mask) & ~mask;
  };
  while (notes.size() >= sizeof(Elf64_Nhdr)) {
    const auto note = record_at<Elf64_Nhdr>(notes);
    const std::uint64_t value_offset = aligned(sizeof note + note.n_namesz);
    if (note.n_type == NT_GNU_BUILD_ID &&
        string_at(slice(notes, sizeof note, note.n_namesz), 0) == "GNU") {
      std::string hex;
      for (const std::uint8_t byte : slice(notes, value_offset, note.n_descsz)) {
        hex += "0123456789abcdef"[byte >> 4];
        hex += "0123456789abcdef"[byte & 15];
      }
      return hex;
    }
    notes = slice(notes, aligned(value_offset + note.n_descsz));
  }
  return {};
}

void add_segment(ElfFile::Impl& file, const Elf64_Phdr& header, Bytes bytes) {
  if (bytes.size() < header.p_filesz) refuse(file, "it is truncated", kRebuild);
  if (header.p_filesz > header.p_memsz || header.p_memsz > UINT64_MAX - header.p_vaddr ||
      (!file.segments.empty() && header.p_vaddr < file.segments.back().address)) {
    refuse(file, "its segments are malformed", kRebuild);
  }
  file.segments.push_back({.address = header.p_vaddr,
                           .memory_size = header.p_memsz,
                           .file_size = header.p_filesz,
                           .flags = header.p_flags});
  file.segment_bytes.push_back(bytes);
}

void read_program_headers(ElfFile::Impl& file) {
  constexpr std::size_t kMaxNoteBytes = 1 << 16;
  const Table<Elf64_Phdr> headers(slice(file.content, file.header.e_phoff));
  const std::size_t count = file.header.e_phnum;
  if (count > headers.size() || (count > 0 && file.header.e_phentsize != sizeof(Elf64_Phdr))) {
    refuse(file, "its program headers are truncated or malformed", kRebuild);
  }
  const bool has_bytes = !is_debug_file(file);
  std::uint64_t dynamic_size = 0;
  for (std::size_t i = 0; i < count; i++) {
    Elf64_Phdr header = headers[i];
    if (!has_bytes) header.p_filesz = 0;
    const Bytes bytes = slice(file.content, header.p_offset, header.p_filesz);
    if (header.p_type == PT_LOAD) {
      add_segment(file, header, bytes);
    } else if (header.p_type == PT_DYNAMIC) {
      file.dynamic_address = header.p_vaddr;
      dynamic_size = header.p_filesz;
    } else if (header.p_type == PT_INTERP) {
      file.interpreter = string_at(bytes, 0);
    } else if (header.p_type == PT_GNU_EH_FRAME) {
      file.eh_frame_header_address = header.p_vaddr;
    } else if (header.p_type == PT_NOTE && file.build_id.empty()) {
      file.build_id = find_build_id(slice(bytes, 0, kMaxNoteBytes), header.p_align);
    }
  }
  const Bytes entries = slice(file.bytes_from(file.dynamic_address), 0, dynamic_size);
  file.dynamic = read_dynamic_tables(file, Table<Elf64_Dyn>(entries));
}

}  // namespace

const Segment* ElfFile::Impl::segment_at(std::uint64_t address) const {
  const auto after = std::partition_point(segments.begin(), segments.end(),
                                          [&](const Segment& s) { return s.address <= address; });
  if (after == segments.begin()) return nullptr;
  const Segment& segment = after[-1];
  return address - segment.address < segment.file_size ? &segment : nullptr;
}

Bytes ElfFile::Impl::bytes_from(std::uint64_t address) const {
  const Segment* segment = segment_at(address);
  if (segment == nullptr) return {};
  return slice(segment_bytes[segment - segments.data()], address - segment->address);
}

bool ElfFile::Impl::is_code(std::uint64_t address) const {
  const Segment* segment = segment_at(address);
  return segment != nullptr && (segment->flags & PF_X) != 0;
}

Bytes ElfFile::Impl::section_bytes(std::size_t index) const {
  const Elf64_Shdr section = section_headers[index];
  if (section.sh_type == SHT_NOBITS || section.sh_type == SHT_NULL) return {};
  return slice(content, section.sh_offset, section.sh_size);
}

std::shared_ptr<const ElfFile> ElfFile::open(const std::string& path) {
  auto impl = std::make_unique<Impl>();
  impl->path = path;
  map_file(*impl);
  read_file_header(*impl);
  read_sections(*impl);
  read_program_headers(*impl);
  std::shared_ptr<ElfFile> file(new ElfFile(std::move(impl)));
  const Section* note = file->find_section(".note.gnu.build-id");
  if (note != nullptr && file->build_id().empty()) {
    file->impl_->build_id = find_build_id(file->impl_->section_bytes(*note), 4);
  }
  return file;
}

ElfFile::ElfFile(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}
ElfFile::~ElfFile() = default;

const std::string& ElfFile::path() const { return impl_->path; }
std::span<const std::uint8_t> ElfFile::content() const { return impl_->content; }
std::uint16_t ElfFile::machine() const { return impl_->header.e_machine; }
bool ElfFile::is_position_independent() const { return impl_->header.e_type == ET_DYN; }
std::uint64_t ElfFile::entry_point() const { return impl_->header.e_entry; }
std::uint64_t ElfFile::unwind_index_address() const { return impl_->eh_frame_header_address; }
std::uint64_t ElfFile::dynamic_address() const { return impl_->dynamic_address; }
const std::string& ElfFile::build_id() const { return impl_->build_id; }
std::string_view ElfFile::interpreter() const { return impl_->interpreter; }
std::string_view ElfFile::soname() const { return impl_->dynamic.soname; }
std::span<const std::string_view> ElfFile::needed() const { return impl_->dynamic.needed; }
std::string_view ElfFile::rpath() const { return impl_->dynamic.rpath; }
std::string_view ElfFile::runpath() const { return impl_->dynamic.runpath; }
std::span<const Segment> ElfFile::segments() const { return impl_->segments; }
std::span<const Section> ElfFile::sections() const { return impl_->sections; }

const Section* ElfFile::find_section(std::string_view name) const {
  for (const Section& section : impl_->sections) {
    if (section.name == name) return &section;
  }
  return nullptr;
}

std::span<const std::uint8_t> ElfFile::bytes_from(std::uint64_t address) const {
  return impl_->bytes_from(address);
}

}  // namespace mixtrace::symbols
