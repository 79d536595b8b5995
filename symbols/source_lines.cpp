#include "symbols/source_lines.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <fcntl.h>

#include <mutex>
#include <unordered_map>

#include "symbols/debug_file.h"
#include "symbols/dwarf_scopes.h"
#include "symbols/dwarf_types.h"
#include "symbols/elf_file_impl.h"
#include "utils/unique_fd.h"

namespace mixtrace::symbols {
namespace {

bool has_dwarf(const ElfFile& file) {
  const Section* section = file.find_section(".debug_info");
  if (section == nullptr) section = file.find_section(".zdebug_info");
  return section != nullptr && section->type != SHT_NOBITS;
}

// libdw's view of a file. It needs a mapping of its own, which it changes when it decompresses.
class DwarfHandle {
 public:
  explicit DwarfHandle(const ElfFile& file)
      : fd_(::open(file.path().c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
    [[maybe_unused]] static const unsigned version = elf_version(EV_CURRENT);
    const struct stat& original = file.impl().status;
    struct stat now {};
    if (fd_ && ::fstat(fd_.get(), &now) == 0 && now.st_dev == original.st_dev &&
        now.st_ino == original.st_ino) {
      elf_.reset(elf_begin(fd_.get(), ELF_C_READ_MMAP, nullptr));
    } else {  // It was replaced or removed since it was opened.
      copy_.assign(file.content().begin(), file.content().end());
      elf_.reset(elf_memory(copy_.data(), copy_.size()));
    }
    if (elf_) dwarf_.reset(dwarf_begin_elf(elf_.get(), DWARF_C_READ, nullptr));
  }

  Dwarf* get() const { return dwarf_.get(); }

 private:
  UniqueFd fd_;
  std::vector<char> copy_;
  std::unique_ptr<Elf, int (*)(Elf*)> elf_{nullptr, elf_end};
  std::unique_ptr<Dwarf, int (*)(Dwarf*)> dwarf_{nullptr, dwarf_end};
};

enum class Indexed : std::uint8_t { kNone, kNamespaces, kAll };

struct Unit {
  Dwarf_Die die;
  std::string_view directory;
  Indexed indexed = Indexed::kNone;
  std::unordered_map<std::uint64_t, Dwarf_Die> functions;  // By the start of each of their ranges.
};

struct UnitRange {
  std::uint64_t start, end;
  std::size_t unit;
};

// Functions can be anywhere that a class can, which includes the blocks of other functions.
void index_functions(Dwarf_Die& scope, Unit& unit, int depth) {
  Dwarf_Die die;
  if (depth > kMaxScopeDepth || dwarf_child(&scope, &die) != 0) return;
  do {
    switch (dwarf_tag(&die)) {
      case DW_TAG_subprogram:
        if (dwarf_hasattr(&die, DW_AT_declaration) != 0) break;
        for_each_range(die, [&](auto start, auto) { unit.functions.emplace(start, die); });
        [[fallthrough]];
      case DW_TAG_class_type:
      case DW_TAG_structure_type:
      case DW_TAG_union_type:
      case DW_TAG_lexical_block:
        if (unit.indexed == Indexed::kAll) index_functions(die, unit, depth + 1);
        break;
      case DW_TAG_namespace:
      case DW_TAG_module:
        index_functions(die, unit, depth + 1);
        break;
      default:
        break;
    }
  } while (dwarf_siblingof(&die, &die) == 0);
}

// Nearly all functions are defined outside classes and functions, which hold most of the entries.
Dwarf_Die* function_at(Unit& unit, std::uint64_t address) {
  for (;;) {
    if (const auto found = unit.functions.find(address); found != unit.functions.end())
      return &found->second;
    if (unit.indexed == Indexed::kAll) return nullptr;
    unit.indexed = unit.indexed == Indexed::kNone ? Indexed::kNamespaces : Indexed::kAll;
    index_functions(unit.die, unit, 0);
  }
}

std::optional<SourceLine> make_line(const Unit& unit, const char* file, std::uint64_t line) {
  if (file == nullptr || line == 0 || line > UINT32_MAX) return std::nullopt;
  std::string_view path = file;
  const std::string_view directory = unit.directory;
  if (!directory.empty() && path.starts_with(directory) &&
      path.substr(directory.size()).starts_with('/')) {
    path.remove_prefix(directory.size() + 1);
  }
  while (path.starts_with("./")) path.remove_prefix(2);
  return SourceLine{std::string(path), static_cast<std::uint32_t>(line), directory};
}

// Not dwarf_decl_file(), which before elfutils 0.189 refuses file 0: clang's main file in DWARF 5.
std::optional<SourceLine> position_in(const Unit& unit, Dwarf_Die& die, unsigned file_attribute,
                                      unsigned line_attribute) {
  Dwarf_Attribute attribute;
  Dwarf_Word line = 0, file = 0;
  if (dwarf_formudata(dwarf_attr_integrate(&die, line_attribute, &attribute), &line) != 0 ||
      dwarf_formudata(dwarf_attr_integrate(&die, file_attribute, &attribute), &file) != 0) {
    return std::nullopt;
  }
  // After link-time optimisation the attribute, and so the list of files, is another unit's.
  Dwarf_Die owner;
  Dwarf_Half version = 0;
  Dwarf_Files* files = nullptr;
  if (dwarf_cu_die(attribute.cu, &owner, &version, nullptr, nullptr, nullptr, nullptr, nullptr) ==
          nullptr ||
      (file == 0 && version < 5) || dwarf_getsrcfiles(&owner, &files, nullptr) != 0) {
    return std::nullopt;
  }
  return make_line(unit, dwarf_filesrc(files, file, nullptr, nullptr), line);
}

std::optional<SourceLine> declared_position(const Unit& unit, Dwarf_Die& function) {
  return position_in(unit, function, DW_AT_decl_file, DW_AT_decl_line);
}

std::optional<SourceLine> row_position(const Unit& unit, Dwarf_Line* row) {
  int line = 0;
  if (row == nullptr || dwarf_lineno(row, &line) != 0) return std::nullopt;
  return make_line(unit, dwarf_linesrc(row, nullptr, nullptr), line);
}

// Optimised code has several rows for one address. The first is the function's own, and later ones
// may be of code inlined into it.
Dwarf_Line* first_row_at(Unit& unit, std::uint64_t address) {
  Dwarf_Lines* rows = nullptr;
  std::size_t count = 0;
  if (dwarf_getsrclines(&unit.die, &rows, &count) != 0) return nullptr;
  const auto address_of = [&](std::size_t index) {
    Dwarf_Addr value = 0;
    dwarf_lineaddr(dwarf_onesrcline(rows, index), &value);
    return value;
  };
  std::size_t low = 0;
  for (std::size_t high = count; low < high;) {
    const std::size_t middle = (low + high) / 2;
    if (address_of(middle) < address) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  for (; low < count && address_of(low) == address; low++) {
    Dwarf_Line* row = dwarf_onesrcline(rows, low);
    bool ends_sequence = false;
    if (dwarf_lineendsequence(row, &ends_sequence) == 0 && !ends_sequence) return row;
  }
  return nullptr;
}

}  // namespace

struct SourceLines::Impl {
  std::optional<DwarfHandle> dwarf;
  std::vector<Unit> units;
  std::vector<UnitRange> ranges;  // By start.
  std::mutex mutex;               // libdw is not thread-safe.
  InlinedCalls inlined_calls;
  FunctionNames names;
  std::unordered_map<const void*, InlinedFunction> inlined_functions;  // By their entry.

  // Null if it has no name.
  const InlinedFunction* function_called_by(const Unit& unit, Dwarf_Die& call) {
    Dwarf_Attribute attribute;
    Dwarf_Die origin;
    if (dwarf_formref_die(dwarf_attr(&call, DW_AT_abstract_origin, &attribute), &origin) == nullptr)
      return nullptr;
    const auto [entry, is_new] = inlined_functions.try_emplace(origin.addr);
    if (is_new) entry->second = {names.of(origin), declared_position(unit, origin)};
    return entry->second.symbol.empty() ? nullptr : &entry->second;
  }

  // From the units themselves: clang writes no .debug_aranges, on which libdw's search relies.
  void index_units() {
    Dwarf_CU* cu = nullptr;
    Dwarf_Die die;
    while (dwarf_get_units(dwarf->get(), cu, &cu, nullptr, nullptr, &die, nullptr) == 0) {
      if (die.addr == nullptr) continue;  // A kind of unit that libdw does not know.
      Dwarf_Attribute attribute;
      const char* directory = dwarf_formstring(dwarf_attr(&die, DW_AT_comp_dir, &attribute));
      for_each_range(die, [&](auto start, auto end) {
        ranges.push_back({start, end, units.size()});
      });
      units.push_back({.die = die, .directory = directory != nullptr ? directory : ""});
    }
    // Every unit that used an inline function may claim the one copy that the linker kept: the
    // first.
    std::stable_sort(ranges.begin(), ranges.end(),
                     [](auto& a, auto& b) { return a.start < b.start; });
    std::uint64_t covered = 0;
    std::size_t kept = 0;
    for (const UnitRange& range : ranges) {
      if (range.end <= covered) continue;
      covered = range.end;
      ranges[kept++] = range;
    }
    ranges.resize(kept);
  }

  Unit* unit_at(std::uint64_t address) {
    const auto after = std::partition_point(ranges.begin(), ranges.end(),
                                            [&](const UnitRange& r) { return r.start <= address; });
    return after != ranges.begin() && address < after[-1].end ? &units[after[-1].unit] : nullptr;
  }
};

SourceLines::SourceLines(std::shared_ptr<const ElfFile> file) : impl_(std::make_unique<Impl>()) {
  if (!has_dwarf(*file)) file = find_debug_file(*file, has_dwarf);
  if (file && impl_->dwarf.emplace(*file).get() != nullptr) impl_->index_units();
}

SourceLines::~SourceLines() = default;

bool SourceLines::available() const { return !impl_->ranges.empty(); }

std::optional<SourceLine> SourceLines::of_function(std::uint64_t address) {
  const std::lock_guard lock(impl_->mutex);
  Unit* unit = impl_->unit_at(address);
  if (unit == nullptr) return std::nullopt;
  if (Dwarf_Die* function = function_at(*unit, address)) {
    if (auto position = declared_position(*unit, *function)) return position;
  }
  // Assembly, generated functions and -gsplit-dwarf leave only the line table.
  if (auto position = row_position(*unit, first_row_at(*unit, address))) return position;
  return row_position(*unit, dwarf_getsrc_die(&unit->die, address));
}

std::optional<SourceLine> SourceLines::of_instruction(std::uint64_t address) {
  const std::lock_guard lock(impl_->mutex);
  Unit* unit = impl_->unit_at(address);
  if (unit == nullptr) return std::nullopt;
  return row_position(*unit, dwarf_getsrc_die(&unit->die, address));
}

std::optional<SourceLine> SourceLines::first_line_at(std::uint64_t address) {
  const std::lock_guard lock(impl_->mutex);
  Unit* unit = impl_->unit_at(address);
  if (unit == nullptr) return std::nullopt;
  return row_position(*unit, first_row_at(*unit, address));
}

std::optional<std::string> SourceLines::fortran_name_at(std::uint64_t address) {
  const std::lock_guard lock(impl_->mutex);
  Unit* unit = impl_->unit_at(address);
  if (unit == nullptr) return std::nullopt;
  // Link-time optimisation puts the functions of all languages into units of this name.
  const char* const unit_name = dwarf_diename(&unit->die);
  const bool is_mixed = unit_name != nullptr && std::string_view(unit_name) == "<artificial>";
  if (!is_mixed && !is_fortran(unit->die)) return "";
  Dwarf_Die* function = function_at(*unit, address);
  if (function == nullptr) return std::nullopt;
  return is_fortran(*function) ? impl_->names.of_procedure(*function) : "";
}

std::vector<SourceFrame> SourceLines::frames_at(std::uint64_t start, std::uint64_t address) {
  const std::lock_guard lock(impl_->mutex);
  std::vector<SourceFrame> frames(1);
  Unit* unit = impl_->unit_at(address);
  if (unit == nullptr) return frames;
  Dwarf_Die* function = function_at(*unit, start);
  if (function != nullptr) {
    for (Dwarf_Die& call : impl_->inlined_calls.at(*function, address)) {
      const InlinedFunction* const inlined = impl_->function_called_by(*unit, call);
      if (inlined == nullptr) continue;
      frames.back().position = position_in(*unit, call, DW_AT_call_file, DW_AT_call_line);
      frames.push_back({.inlined = inlined});
    }
  }
  frames.back().position = row_position(*unit, dwarf_getsrc_die(&unit->die, address));
  // Clang gives no line to an instruction that serves several.
  for (SourceFrame& frame : frames) {
    if (frame.position || function == nullptr) continue;
    frame.position =
        frame.inlined != nullptr ? frame.inlined->definition : declared_position(*unit, *function);
  }
  return frames;
}

std::optional<Signature> SourceLines::signature_of(std::uint64_t address) {
  const std::lock_guard lock(impl_->mutex);
  Unit* unit = impl_->unit_at(address);
  Dwarf_Die* function = unit != nullptr ? function_at(*unit, address) : nullptr;
  if (function == nullptr || dwarf_srclang(&unit->die) == DW_LANG_Mips_Assembler) return {};
  return read_signature(*function, address);
}

std::optional<ValueType> SourceLines::find_enum(std::string_view name) {
  const std::lock_guard lock(impl_->mutex);
  for (Unit& unit : impl_->units) {
    if (auto type = find_enum_in(unit.die, name)) return type;
  }
  return std::nullopt;
}

}  // namespace mixtrace::symbols
