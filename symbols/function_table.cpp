#include "symbols/function_table.h"

#include <tuple>

#include "symbols/debug_file.h"
#include "symbols/elf_file_impl.h"
#include "symbols/unwind_table.h"

namespace mixtrace::symbols {
namespace {

// One name of an address.
struct Label {
  std::uint64_t address = 0, size = 0;
  std::string_view name;
  std::uint8_t type = 0, binding = 0;
  bool superseded = false;
};

// The lowest is the name that users know: malloc, not __libc_malloc; free, not cfree.
auto preference(const Label& label) {
  const bool mangled = label.name.starts_with("_Z") || label.name.starts_with("_R");
  const std::size_t underscores = mangled ? 0 : label.name.find_first_not_of('_');
  // Programs call MPI_Init, which is a weak alias of this.
  const bool for_profilers = label.name.starts_with("PMPI_");
  return std::tuple(label.type == STT_NOTYPE, label.binding == STB_LOCAL, underscores,
                    for_profilers, label.superseded, label.binding == STB_WEAK, label.name.size(),
                    label.name);
}

bool is_plt(const Section& section) {
  return section.name == ".plt" || section.name == ".iplt" || section.name.starts_with(".plt.");
}

// The file's code, without the PLT.
class CodeMap {
 public:
  explicit CodeMap(const ElfFile& file) : file_(file.impl()) {
    for (const Section& section : file.sections()) {
      const bool is_code = (section.flags & SHF_EXECINSTR) != 0 && (section.flags & SHF_ALLOC) != 0;
      if (is_code && section.size > 0) sections_.push_back(&section);
    }
    std::sort(sections_.begin(), sections_.end(),
              [](const Section* a, const Section* b) { return a->address < b->address; });
  }

  // How far a function at this address can reach; 0 if there can be none.
  std::uint64_t room_at(std::uint64_t address) const {
    if (!file_.is_code(address)) return 0;
    const std::uint64_t room = file_.bytes_from(address).size();
    if (sections_.empty()) return room;
    const auto after =
        std::partition_point(sections_.begin(), sections_.end(),
                             [&](const Section* s) { return s->address <= address; });
    if (after == sections_.begin()) return 0;
    const Section& section = *after[-1];
    const std::uint64_t offset = address - section.address;
    return offset < section.size && !is_plt(section) ? std::min(room, section.size - offset) : 0;
  }

  // Linkers give the x86-64 PLT unwind entries. Without section headers it is known by its shape:
  // whole stubs, of which the first starts with a push or a jump through the GOT.
  bool is_unnamed_plt(const UnwindTable::Entry& entry) const {
    constexpr std::uint32_t kEndbr64 = 0xfa1e0ff3;
    constexpr std::uint8_t kBndPrefix = 0xf2;
    constexpr std::uint16_t kJumpThroughSlot = 0x25ff, kPushSlot = 0x35ff;
    if (!sections_.empty() || file_.header.e_machine != EM_X86_64) return false;
    Bytes code = file_.bytes_from(entry.start);
    if (record_at<std::uint32_t>(code) == kEndbr64) code = slice(code, 4);
    if (record_at<std::uint8_t>(code) == kBndPrefix) code = slice(code, 1);
    const auto opcode = record_at<std::uint16_t>(code);
    return (entry.end - entry.start) % 8 == 0 &&
           (opcode == kJumpThroughSlot || opcode == kPushSlot);
  }

 private:
  const ElfFile::Impl& file_;
  std::vector<const Section*> sections_;
};

enum class Wanted { kCode, kData };

void add_label(std::vector<Label>& labels, const Elf64_Sym& symbol, Bytes strings, bool superseded,
               Wanted wanted) {
  const std::uint8_t type = ELF64_ST_TYPE(symbol.st_info);
  const bool is_code = type == STT_FUNC || type == STT_GNU_IFUNC || type == STT_NOTYPE;
  if (wanted == Wanted::kCode ? !is_code : type != STT_OBJECT || symbol.st_size == 0) return;
  if (symbol.st_shndx == SHN_UNDEF || symbol.st_shndx == SHN_ABS) return;
  std::string_view name = string_at(strings, symbol.st_name);
  // .symtab spells the default version NAME@@VERSION, and older ones NAME@VERSION.
  if (const std::size_t at = name.find('@'); at != std::string_view::npos) {
    superseded = !name.substr(at).starts_with("@@");
    name = name.substr(0, at);
  }
  // $x and .L1 are the assembler's marks.
  if (name.empty() || (type == STT_NOTYPE && (name[0] == '$' || name[0] == '.'))) return;
  const std::uint8_t binding = ELF64_ST_BIND(symbol.st_info);
  labels.push_back({symbol.st_value, symbol.st_size, name, type, binding, superseded});
}

const Section* find_symtab(const ElfFile& file) {
  for (const Section& section : file.sections()) {
    if (section.type == SHT_SYMTAB && (section.flags & SHF_COMPRESSED) == 0) return &section;
  }
  return nullptr;
}

bool is_fortran_source(std::string_view path) {
  constexpr std::string_view kExtensions[] = {".f",   ".for", ".ftn", ".fpp", ".f77",
                                              ".f90", ".f95", ".f03", ".f08", ".f18"};
  std::string extension(path.substr(std::min(path.rfind('.'), path.size())));
  std::ranges::replace(extension, 'F', 'f');
  return std::ranges::count(kExtensions, extension) != 0;
}

std::vector<Label> read_labels(const ElfFile& file, const ElfFile& file_with_symtab, Wanted wanted,
                               std::vector<Label> labels = {}) {
  if (const Section* section = find_symtab(file_with_symtab)) {
    const ElfFile::Impl& impl = file_with_symtab.impl();
    const Table<Elf64_Sym> symbols(impl.section_bytes(*section));
    const Bytes strings =
        impl.section_bytes(impl.section_headers[section - impl.sections.data()].sh_link);
    for (std::size_t i = 1; i < symbols.size(); i++)
      add_label(labels, symbols[i], strings, false, wanted);
  }
  const DynamicTables& dynamic = file.impl().dynamic;
  for (std::size_t i = 1, count = dynamic.symbol_count(); i < count; i++) {
    add_label(labels, dynamic.symbols[i], dynamic.strings, dynamic.is_superseded(i), wanted);
  }
  std::sort(labels.begin(), labels.end(),
            [](const Label& a, const Label& b) { return a.address < b.address; });
  return labels;
}

FunctionSymbol merge_labels(std::span<const Label> labels) {
  const Label& best = *std::min_element(
      labels.begin(), labels.end(), [](auto& a, auto& b) { return preference(a) < preference(b); });
  FunctionSymbol function{.address = best.address, .name = best.name};
  std::vector<std::string_view>& aliases = function.aliases;
  for (const Label& label : labels) {
    function.size = std::max(function.size, label.size);
    function.indirect |= label.type == STT_GNU_IFUNC;
    // In C++, every inline function and template instance is weak.
    function.has_declared_alias |=
        label.superseded || (label.binding == STB_WEAK && !label.name.starts_with("_Z"));
    if (label.type != STT_NOTYPE && &label != &best && label.name != best.name)
      aliases.push_back(label.name);
  }
  std::sort(aliases.begin(), aliases.end());
  aliases.erase(std::unique(aliases.begin(), aliases.end()), aliases.end());
  return function;
}

// Walks the labels and the unwind entries together, by address.
std::vector<FunctionSymbol> list_functions(const ElfFile& file, std::span<const Label> labels) {
  const CodeMap code(file);
  const UnwindTable unwind(file);
  std::span<const UnwindTable::Entry> entries = unwind.entries();
  std::vector<FunctionSymbol> functions;
  functions.reserve(entries.size() + 16);
  const UnwindTable::Entry* entry = nullptr;  // The last to start at or before `address`.
  std::uint64_t symbol_end = 0;               // Of the last symbol with a size of its own.

  while (!labels.empty() || !entries.empty()) {
    const std::uint64_t address = std::min(labels.empty() ? UINT64_MAX : labels[0].address,
                                           entries.empty() ? UINT64_MAX : entries[0].start);
    for (; !entries.empty() && entries[0].start == address; entries = entries.subspan(1)) {
      entry = entries.data();
    }
    std::size_t count = 0;
    bool declared = false;  // A label without a type may name a function, but makes none.
    for (; count < labels.size() && labels[count].address == address; count++) {
      declared |= labels[count].type != STT_NOTYPE;
    }
    const std::span<const Label> names = labels.first(count);
    labels = labels.subspan(count);

    const std::uint64_t room = code.room_at(address);
    const bool starts_entry = entry != nullptr && entry->start == address;
    const bool discovered = starts_entry && address >= symbol_end && !code.is_unnamed_plt(*entry);
    if (room == 0 || !(declared || discovered)) continue;

    FunctionSymbol function =
        names.empty() ? FunctionSymbol{.address = address} : merge_labels(names);
    if (function.size != 0) symbol_end = address + std::min(function.size, room);
    if (entry != nullptr && address < entry->end) {
      function.start_frame = unwind.frame_at(*entry, address);
      if (function.size == 0) function.size = entry->end - address;
    }
    if (function.size == 0 || function.size > room) function.size = room;
    if (!functions.empty()) {
      functions.back().size = std::min(functions.back().size, address - functions.back().address);
    }
    functions.push_back(std::move(function));
  }
  return functions;
}

}  // namespace

FunctionTable::FunctionTable(std::shared_ptr<const ElfFile> file,
                             std::span<const FunctionSymbol> saved)
    : file_(std::move(file)) {
  const auto has_symtab = [](const ElfFile& any) { return find_symtab(any) != nullptr; };
  if (!has_symtab(*file_)) {
    debug_file_ = find_debug_file(*file_, has_symtab);
    stripped_ = debug_file_ == nullptr && saved.empty();
  }
  std::vector<Label> labels;
  for (const FunctionSymbol& function : saved) {
    labels.push_back({function.address, function.size, function.name, STT_FUNC, STB_LOCAL});
  }
  functions_ = list_functions(*file_, read_labels(*file_, debug_file_ ? *debug_file_ : *file_,
                                                  Wanted::kCode, std::move(labels)));
}

std::vector<VariableSymbol> FunctionTable::variables() const {
  std::vector<VariableSymbol> variables;
  const Label* best = nullptr;
  for (const Label& label :
       read_labels(*file_, debug_file_ ? *debug_file_ : *file_, Wanted::kData)) {
    if (best == nullptr || best->address != label.address) {
      variables.emplace_back();
    } else if (preference(*best) <= preference(label)) {
      continue;
    }
    best = &label;
    variables.back() = {label.address, label.size, label.name};
  }
  return variables;
}

bool FunctionTable::has_fortran() const {
  // Link-time optimisation leaves no names of source files.
  if (file_->imports("_gfortran_set_args")) return true;
  const ElfFile& file = debug_file_ ? *debug_file_ : *file_;
  const Section* const section = find_symtab(file);
  if (section == nullptr) return false;
  const ElfFile::Impl& impl = file.impl();
  const Table<Elf64_Sym> symbols(impl.section_bytes(*section));
  const Bytes strings =
      impl.section_bytes(impl.section_headers[section - impl.sections.data()].sh_link);
  for (std::size_t i = 1; i < symbols.size(); i++) {
    if (ELF64_ST_TYPE(symbols[i].st_info) == STT_FILE &&
        is_fortran_source(string_at(strings, symbols[i].st_name))) {
      return true;
    }
  }
  return false;
}

bool is_in_plt(const ElfFile& file, std::uint64_t address) {
  return std::ranges::any_of(file.sections(), [&](const Section& section) {
    return address - section.address < section.size && is_plt(section);
  });
}

std::optional<FunctionSymbol> exported_function_at(const ElfFile& file, std::uint64_t address) {
  const DynamicTables& dynamic = file.impl().dynamic;
  std::vector<Label> labels;
  for (std::size_t i = 1, count = dynamic.symbol_count(); i < count; i++) {
    const Elf64_Sym symbol = dynamic.symbols[i];
    if (address - symbol.st_value < symbol.st_size)
      add_label(labels, symbol, dynamic.strings, dynamic.is_superseded(i), Wanted::kCode);
  }
  return labels.empty() ? std::nullopt : std::optional(merge_labels(labels));
}

const FunctionSymbol* FunctionTable::containing(std::uint64_t address) const {
  const auto after =
      std::partition_point(functions_.begin(), functions_.end(),
                           [&](const FunctionSymbol& f) { return f.address <= address; });
  if (after == functions_.begin()) return nullptr;
  return address - after[-1].address < after[-1].size ? &after[-1] : nullptr;
}

}  // namespace mixtrace::symbols
