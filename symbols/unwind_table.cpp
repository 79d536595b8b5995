#include "symbols/unwind_table.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include <algorithm>
#include <unordered_map>

#include "symbols/elf_file_impl.h"

namespace mixtrace::symbols {
namespace {

using Common = UnwindTable::Common;
using Row = UnwindTable::Row;

// Reads DWARF's numbers. Signed ones come back in two's complement, so that arithmetic wraps.
// After a failure everything reads as zero.
class Cursor {
 public:
  explicit Cursor(Bytes bytes, std::uint64_t address = 0) : rest_(bytes), address_(address) {}

  bool failed() const { return failed_; }
  Bytes rest() const { return rest_; }
  std::uint64_t address() const { return address_; }

  void skip(std::uint64_t count) {
    if (count > rest_.size()) fail();
    rest_ = slice(rest_, count);
    address_ += count;
  }

  template <class Number>
  std::uint64_t fixed() {
    const auto value = record_at<Number>(rest_);
    skip(sizeof value);
    return static_cast<std::uint64_t>(value);
  }

  std::uint64_t leb128(bool is_signed = false) {
    std::uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
      const std::uint64_t byte = fixed<std::uint8_t>();
      value |= (byte & 0x7f) << shift;
      if ((byte & 0x80) != 0) continue;
      if (is_signed && (byte & 0x40) != 0 && shift < 57) value |= UINT64_MAX << (shift + 7);
      return value;
    }
    return fail();
  }

  // The low half of a DW_EH_PE encoding is the number's format.
  std::uint64_t number(std::uint8_t encoding) {
    switch (encoding & 0x0f) {
      case DW_EH_PE_absptr:
      case DW_EH_PE_udata8:
      case DW_EH_PE_sdata8:
        return fixed<std::uint64_t>();
      case DW_EH_PE_udata2:
        return fixed<std::uint16_t>();
      case DW_EH_PE_sdata2:
        return fixed<std::int16_t>();
      case DW_EH_PE_udata4:
        return fixed<std::uint32_t>();
      case DW_EH_PE_sdata4:
        return fixed<std::int32_t>();
      case DW_EH_PE_uleb128:
        return leb128();
      case DW_EH_PE_sleb128:
        return leb128(true);
      default:
        return fail();
    }
  }

  // The high half says what it is relative to.
  std::uint64_t pointer(std::uint8_t encoding) {
    const std::uint64_t here = address_;
    const std::uint64_t value = number(encoding);
    if ((encoding & 0xf0) == DW_EH_PE_pcrel) return here + value;
    return (encoding & 0xf0) == DW_EH_PE_absptr ? value : fail();
  }

 private:
  std::uint64_t fail() {
    failed_ = true;
    rest_ = {};
    return 0;
  }

  Bytes rest_;
  std::uint64_t address_;
  bool failed_ = false;
};

// The row that holds `distance` bytes into the code that `program` describes. `signings` gets the
// offsets of the instructions up to there that note a signed return address.
Row run_program(Bytes program, const Common& common, std::uint64_t distance,
                std::vector<std::uint64_t>* signings = nullptr) {
  Row row = common.first_row;
  std::vector<Row> remembered;
  Cursor cursor(program);
  const auto set_rule = [&](std::uint64_t column, bool defined) {
    if (column == common.return_register) row.has_return_address = defined;
  };
  const auto set_cfa_register = [&] {
    row.cfa_register = cursor.leb128();
    row.cfa_is_expression = false;
  };
  while (!cursor.rest().empty() && row.is_known) {
    const std::uint64_t byte = cursor.fixed<std::uint8_t>();
    const std::uint64_t operand = byte & 0x3f;  // Three instructions carry one in their low bits.
    std::uint64_t advance = 0;
    switch (byte > 0x3f ? byte & 0xc0 : byte) {
      case DW_CFA_advance_loc:
        advance = operand;
        break;
      case DW_CFA_advance_loc1:
        advance = cursor.fixed<std::uint8_t>();
        break;
      case DW_CFA_advance_loc2:
        advance = cursor.fixed<std::uint16_t>();
        break;
      case DW_CFA_advance_loc4:
        advance = cursor.fixed<std::uint32_t>();
        break;
      case DW_CFA_def_cfa:
        set_cfa_register();
        [[fallthrough]];
      case DW_CFA_def_cfa_offset:
        row.cfa_offset = cursor.leb128();
        break;
      case DW_CFA_def_cfa_sf:
        set_cfa_register();
        [[fallthrough]];
      case DW_CFA_def_cfa_offset_sf:
        row.cfa_offset = cursor.leb128(true) * common.data_alignment;
        break;
      case DW_CFA_def_cfa_register:
        set_cfa_register();
        break;
      case DW_CFA_def_cfa_expression:
        row.cfa_is_expression = true;
        cursor.skip(cursor.leb128());
        break;
      case DW_CFA_offset:
        set_rule(operand, true);
        [[fallthrough]];
      case DW_CFA_GNU_args_size:
        cursor.leb128();
        break;
      case DW_CFA_offset_extended:
      case DW_CFA_offset_extended_sf:
      case DW_CFA_GNU_negative_offset_extended:
      case DW_CFA_val_offset:
      case DW_CFA_val_offset_sf:
      case DW_CFA_register:
        set_rule(cursor.leb128(), true);
        cursor.leb128();
        break;
      case DW_CFA_expression:
      case DW_CFA_val_expression:
        set_rule(cursor.leb128(), true);
        cursor.skip(cursor.leb128());
        break;
      case DW_CFA_same_value:
        set_rule(cursor.leb128(), true);
        break;
      case DW_CFA_undefined:
        set_rule(cursor.leb128(), false);
        break;
      case DW_CFA_restore:
        set_rule(operand, common.first_row.has_return_address);
        break;
      case DW_CFA_restore_extended:
        set_rule(cursor.leb128(), common.first_row.has_return_address);
        break;
      case DW_CFA_remember_state:
        remembered.push_back(row);
        break;
      case DW_CFA_restore_state:
        if (remembered.empty()) return {.is_known = false};
        row = remembered.back();
        remembered.pop_back();
        break;
      case DW_CFA_nop:
        break;
      case DW_CFA_AARCH64_negate_ra_state:
        if (signings != nullptr) signings->push_back(cursor.address() - 1);
        break;
      default:
        row.is_known = false;
    }
    advance *= common.code_alignment;
    if (advance > distance) break;
    distance -= advance;
  }
  if (cursor.failed()) row.is_known = false;
  return row;
}

// libdw's pointers, which malformed sizes can send out of the section.
Bytes between(Bytes section, const std::uint8_t* begin, const std::uint8_t* end) {
  if (begin == nullptr || begin < section.data() || end < begin) return {};
  return slice(section, begin - section.data(), end - begin);
}

std::optional<Common> read_common(Bytes section, const Dwarf_CIE& entry) {
  Common common{.code_alignment = entry.code_alignment_factor,
                .data_alignment = static_cast<std::uint64_t>(entry.data_alignment_factor),
                .return_register = entry.return_address_register};
  // Each letter of the augmentation string announces a field of the augmentation data.
  Cursor data(slice(between(section, entry.augmentation_data, entry.initial_instructions_end), 0,
                    entry.augmentation_data_size));
  for (const char letter : std::string_view(entry.augmentation)) {
    switch (letter) {
      case 'z':
        common.has_augmentation_data = true;
        break;
      case 'R':
        common.address_encoding = data.fixed<std::uint8_t>();
        break;
      case 'P':
        data.number(data.fixed<std::uint8_t>());
        break;
      case 'L':
        data.skip(1);
        break;
      case 'S':
        common.is_signal_frame = true;
        break;
      case 'B':  // AArch64: the second signing key, and a tagged stack.
      case 'G':
        break;
      default:
        return std::nullopt;
    }
  }
  if (data.failed()) return std::nullopt;
  const Bytes program =
      between(section, entry.initial_instructions, entry.initial_instructions_end);
  common.first_row = run_program(program, common, 0);
  return common;
}

struct Location {
  std::uint64_t address = 0;
  Bytes bytes;
};

Location find_eh_frame(const ElfFile& file) {
  if (const Section* section = file.find_section(".eh_frame")) {
    return {section->address, slice(file.bytes_from(section->address), 0, section->size)};
  }
  // .eh_frame_hdr has a version, three encodings, and then the address of .eh_frame.
  const std::uint64_t header_address = file.unwind_index_address();
  Cursor header(file.bytes_from(header_address), header_address);
  if (header_address == 0 || header.fixed<std::uint8_t>() != 1) return {};
  const auto encoding = static_cast<std::uint8_t>(header.fixed<std::uint8_t>());
  header.skip(2);
  const std::uint64_t address = header.pointer(encoding);
  return header.failed() ? Location() : Location{address, file.bytes_from(address)};
}

}  // namespace

UnwindTable::UnwindTable(const ElfFile& file) : machine_(file.machine()) {
  const auto [address, section] = find_eh_frame(file);
  Elf_Data data{.d_buf = const_cast<std::uint8_t*>(section.data()),
                .d_type = ELF_T_BYTE,
                .d_version = EV_CURRENT,
                .d_size = section.size()};
  std::unordered_map<Dwarf_Off, std::size_t> common_at;
  // An entry starts with its length, and a length of zero ends the section.
  for (Dwarf_Off offset = 0, next = 0; record_at<std::uint32_t>(section, offset) != 0;
       offset = next) {
    Dwarf_CFI_Entry raw;
    const int status = dwarf_next_cfi(file.impl().header.e_ident, &data, true, offset, &next, &raw);
    if (next <= offset) break;
    if (status != 0) continue;
    if (dwarf_cfi_cie_p(&raw)) {
      if (const std::optional<Common> common = read_common(section, raw.cie)) {
        common_at[offset] = commons_.size();
        commons_.push_back(*common);
      }
    } else if (const auto found = common_at.find(raw.fde.CIE_pointer); found != common_at.end()) {
      const Common& common = commons_[found->second];
      Cursor cursor(between(section, raw.fde.start, raw.fde.end),
                    address + (raw.fde.start - section.data()));
      const std::uint64_t start = cursor.pointer(common.address_encoding);
      const std::uint64_t end = start + cursor.number(common.address_encoding);
      if (common.has_augmentation_data) cursor.skip(cursor.leb128());
      if (!cursor.failed() && start < end)
        entries_.push_back({start, end, cursor.rest(), found->second, cursor.address()});
    }
  }
  // The entries are nearly in order, which a merge sort handles much better than std::sort.
  std::stable_sort(entries_.begin(), entries_.end(),
                   [](const Entry& a, const Entry& b) { return a.start < b.start; });
}

const UnwindTable::Entry* UnwindTable::entry_holding(std::uint64_t address) const {
  const auto after = std::partition_point(
      entries_.begin(), entries_.end(), [&](const Entry& entry) { return entry.start <= address; });
  return after != entries_.begin() && address < after[-1].end ? &after[-1] : nullptr;
}

StartFrame UnwindTable::frame_at(const Entry& entry, std::uint64_t address) const {
  // The canonical frame address (CFA) is the stack pointer before the call, which on x86-64 pushes.
  constexpr std::uint64_t kRsp = 7, kSp = 31;
  const Common& common = commons_[entry.common];
  const Row row = run_program(entry.program, common, address - entry.start);
  const bool frame_is_empty =
      (machine_ == EM_X86_64 && row.cfa_register == kRsp && row.cfa_offset == 8) ||
      (machine_ == EM_AARCH64 && row.cfa_register == kSp && row.cfa_offset == 0);
  const bool called = row.is_known && !row.cfa_is_expression && frame_is_empty &&
                      row.has_return_address && !common.is_signal_frame;
  return called ? StartFrame::kCalled : StartFrame::kOther;
}

std::vector<std::uint64_t> UnwindTable::signing_instructions(std::uint64_t address) const {
  std::vector<std::uint64_t> found;
  const Entry* const entry = entry_holding(address);
  if (entry == nullptr) return found;
  run_program(entry->program, commons_[entry->common], UINT64_MAX, &found);
  for (std::uint64_t& place : found) place += entry->program_address;
  return found;
}

}  // namespace mixtrace::symbols
