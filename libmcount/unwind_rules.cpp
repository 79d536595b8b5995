// .eh_frame has an entry (FDE) for each function, with a small program that builds the rule for
// each of its instructions. What many entries share is in a common entry (CIE). .eh_frame_hdr lists
// the entries by address.
#include "libmcount/unwind_rules.h"

#include <dwarf.h>
#include <elf.h>

#include "runtime/stack.h"

namespace mixtrace::runtime {
namespace {

using Place = SavedRegister::Place;

class Bytes {
 public:
  Bytes(const std::uint8_t* begin, std::uint64_t size) : next_(begin), end_(begin + size) {}

  bool empty() const { return next_ >= end_; }
  const std::uint8_t* here() const { return next_; }

  Bytes take(std::uint64_t size) {
    next_ += size;
    return {next_ - size, size};
  }

  template <typename Number>
  std::int64_t fixed() {
    Number number = 0;
    __builtin_memcpy(&number, take(sizeof number).here(), sizeof number);
    return static_cast<std::int64_t>(number);
  }
  std::uint8_t byte() { return *next_++; }

  std::int64_t leb128(bool is_signed = false) {
    std::uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
      const std::uint64_t part = byte();
      value |= (part & 0x7f) << shift;
      if ((part & 0x80) != 0) continue;
      if (is_signed && (part & 0x40) != 0 && shift < 57) value |= ~std::uint64_t{0} << (shift + 7);
      break;
    }
    return static_cast<std::int64_t>(value);
  }

  // The low half of a DW_EH_PE encoding is the number's format.
  std::int64_t number(std::uint8_t encoding) {
    switch (encoding & 0x07) {
      case DW_EH_PE_uleb128:
        return leb128();
      case DW_EH_PE_udata2:
        return fixed<std::uint16_t>();
      case DW_EH_PE_udata4:
        return fixed<std::uint32_t>();
      default:
        return fixed<std::uint64_t>();
    }
  }

 private:
  const std::uint8_t* next_;
  const std::uint8_t* end_;
};

// An entry of either kind starts with its length.
Bytes entry_at(const std::uint8_t* start) {
  Bytes length(start, sizeof(std::uint32_t));
  const std::int64_t size = length.fixed<std::uint32_t>();
  return {length.here(), static_cast<std::uint64_t>(size)};
}

// Compilers write expressions only for a realigned stack and for PLT stubs. Both start from a
// register, to which the second kind adds what it computes from the instruction's address.
struct Expression {
  std::uint8_t base = 0;
  bool is_loaded = false, is_known = false;
  std::int64_t offset = 0;
};

std::int64_t apply_operator(std::uint8_t operation, std::int64_t left, std::int64_t right) {
  if (operation == DW_OP_and) return left & right;
  if (operation == DW_OP_ge) return left >= right ? 1 : 0;
  return operation == DW_OP_shl ? left << right : left + right;
}

Expression read_expression(Bytes bytes, std::uint64_t instruction) {
  const std::uint8_t first = bytes.byte();
  if (first < DW_OP_breg0 || first > DW_OP_breg31) return {};
  Expression result{.base = static_cast<std::uint8_t>(first - DW_OP_breg0), .is_known = true};
  constexpr int kDeepest = 4;
  std::int64_t stack[kDeepest] = {bytes.leb128(true)};
  int top = 0;
  while (!bytes.empty()) {
    const std::uint8_t operation = bytes.byte();
    const bool has_room = top + 1 < kDeepest;
    if (operation == DW_OP_deref && top == 0 && bytes.empty()) {
      result.is_loaded = true;
    } else if (operation >= DW_OP_lit0 && operation <= DW_OP_lit31 && has_room) {
      stack[++top] = operation - DW_OP_lit0;
    } else if (operation == DW_OP_breg0 + machine::kProgramCounterNumber && has_room) {
      stack[++top] = static_cast<std::int64_t>(instruction) + bytes.leb128(true);
    } else if ((operation == DW_OP_plus && top > 0) ||
               ((operation == DW_OP_and || operation == DW_OP_ge || operation == DW_OP_shl) &&
                top > 1)) {
      top--;
      stack[top] = apply_operator(operation, stack[top], stack[top + 1]);
    } else {
      return {};
    }
  }
  result.offset = stack[0];
  return top == 0 ? result : Expression{};
}

struct CommonEntry {
  std::int64_t code_alignment = 0, data_alignment = 0, return_register = 0;
  std::uint8_t address_encoding = 0;
  bool has_augmentation_data = false, uses_second_key = false;
  Bytes program{nullptr, 0};
};

CommonEntry read_common_entry(Bytes bytes) {
  CommonEntry common;
  bytes.take(sizeof(std::uint32_t));  // The id that makes it a common entry.
  const std::uint8_t version = bytes.byte();
  const std::uint8_t* letter = bytes.here();
  while (const std::uint8_t next = bytes.byte()) common.uses_second_key |= next == 'B';
  common.code_alignment = bytes.leb128();
  common.data_alignment = bytes.leb128(true);
  common.return_register = version == 1 ? bytes.byte() : bytes.leb128();
  common.has_augmentation_data = *letter == 'z';
  // Each further letter announces a field of the augmentation data.
  for (Bytes data = bytes.take(common.has_augmentation_data ? bytes.leb128() : 0); !data.empty();) {
    if (*++letter == 0) break;
    if (*letter == 'R') common.address_encoding = data.byte();
    if (*letter == 'P') data.number(data.byte());
    if (*letter == 'L') data.byte();
  }
  common.program = bytes;
  return common;
}

class RuleBuilder {
 public:
  RuleBuilder(const CommonEntry& common, std::uint64_t function, std::uint64_t instruction)
      : common_(common), instruction_(instruction), reached_(function) {
    run(common.program);
    initial_ = rule_;
  }

  UnwindRule run(Bytes program) {
    while (!program.empty() && reached_ <= instruction_) {
      const std::uint8_t byte = program.byte();
      // Three operations carry an operand in their low bits.
      const std::uint8_t operation = byte > 0x3f ? byte & 0xc0 : byte;
      if (!advance(operation, byte & 0x3f, program) && !define_frame(operation, program) &&
          !save_register(operation, byte & 0x3f, program) && !change_state(operation, program)) {
        return {};
      }
    }
    return rule_;
  }

 private:
  static constexpr int kMostRemembered = 4;

  // Each of these four returns false for an operation that is not of its kind.

  bool advance(std::uint8_t operation, std::int64_t distance, Bytes& program) {
    if (operation == DW_CFA_advance_loc1) {
      distance = program.byte();
    } else if (operation == DW_CFA_advance_loc2) {
      distance = program.fixed<std::uint16_t>();
    } else if (operation == DW_CFA_advance_loc4) {
      distance = program.fixed<std::uint32_t>();
    } else if (operation != DW_CFA_advance_loc) {
      return false;
    }
    reached_ += distance * common_.code_alignment;
    return true;
  }

  bool define_frame(std::uint8_t operation, Bytes& program) {
    switch (operation) {
      case DW_CFA_def_cfa:
      case DW_CFA_def_cfa_sf:
      case DW_CFA_def_cfa_register:
        rule_.frame_base = static_cast<std::uint8_t>(program.leb128());
        rule_.is_frame_address_loaded = false;
        rule_.is_known = true;
        if (operation == DW_CFA_def_cfa_register) return true;
        [[fallthrough]];
      case DW_CFA_def_cfa_offset:
      case DW_CFA_def_cfa_offset_sf: {
        const bool is_scaled =
            operation == DW_CFA_def_cfa_sf || operation == DW_CFA_def_cfa_offset_sf;
        rule_.frame_offset = static_cast<std::int32_t>(program.leb128(is_scaled) *
                                                       (is_scaled ? common_.data_alignment : 1));
        return true;
      }
      case DW_CFA_def_cfa_expression: {
        const Expression found = read_expression(program.take(program.leb128()), instruction_);
        rule_.frame_base = found.base;
        rule_.frame_offset = static_cast<std::int32_t>(found.offset);
        rule_.is_frame_address_loaded = found.is_loaded;
        rule_.is_known = found.is_known;
        return true;
      }
      default:
        return false;
    }
  }

  bool save_register(std::uint8_t operation, std::int64_t number, Bytes& program) {
    const auto in_frame = [&](std::int64_t offset) {
      return SavedRegister{Place::kAtFrameAddress, 0,
                           static_cast<std::int32_t>(offset * common_.data_alignment)};
    };
    Bytes rest = program;
    if (operation != DW_CFA_offset && operation != DW_CFA_restore && !rest.empty())
      number = rest.leb128();
    SavedRegister saved;
    switch (operation) {
      case DW_CFA_offset:
      case DW_CFA_offset_extended:
      case DW_CFA_offset_extended_sf:
        saved = in_frame(rest.leb128(operation == DW_CFA_offset_extended_sf));
        break;
      case DW_CFA_restore:
      case DW_CFA_restore_extended:
        saved = of(initial_, number);
        break;
      case DW_CFA_same_value:
        break;
      case DW_CFA_undefined:
        saved.place = Place::kNowhere;
        break;
      case DW_CFA_register:
        saved = {Place::kInRegister, static_cast<std::uint8_t>(rest.leb128())};
        break;
      case DW_CFA_val_offset:
      case DW_CFA_val_offset_sf:
        rest.leb128();
        saved.place = Place::kUnknown;
        break;
      case DW_CFA_expression:
      case DW_CFA_val_expression: {
        const Expression found = read_expression(rest.take(rest.leb128()), instruction_);
        const bool is_plain = operation == DW_CFA_expression && found.is_known && !found.is_loaded;
        saved = {is_plain ? Place::kAtRegister : Place::kUnknown, found.base,
                 static_cast<std::int32_t>(found.offset)};
        break;
      }
      default:
        return false;
    }
    of(rule_, number) = saved;
    program = rest;
    return true;
  }

  bool change_state(std::uint8_t operation, Bytes& program) {
    if (operation == DW_CFA_remember_state && remembered_count_ < kMostRemembered) {
      remembered_[remembered_count_++] = rule_;
    } else if (operation == DW_CFA_restore_state && remembered_count_ > 0) {
      rule_ = remembered_[--remembered_count_];
    } else if (operation == DW_CFA_AARCH64_negate_ra_state) {
      rule_.is_return_signed = !rule_.is_return_signed;
    } else if (operation == DW_CFA_GNU_args_size) {
      program.leb128();
    } else {
      return operation == DW_CFA_nop;
    }
    return true;
  }

  SavedRegister& of(UnwindRule& rule, std::int64_t number) {
    if (number == common_.return_register) return rule.return_address;
    if (number == machine::kFramePointerNumber) return rule.frame_pointer;
    return number == machine::kAnchorNumber ? rule.anchor : unfollowed_;
  }

  const CommonEntry& common_;
  const std::uint64_t instruction_;
  std::uint64_t reached_;
  UnwindRule rule_, initial_, remembered_[kMostRemembered];
  int remembered_count_ = 0;
  SavedRegister unfollowed_;
};

// The start of .eh_frame_hdr, in the one form that linkers write. The rows follow it.
struct Index {
  std::uint8_t version, pointer_encoding, count_encoding, row_encoding;
  std::int32_t frames;
  std::uint32_t count;

  struct Row {
    std::int32_t function, entry;  // From the index.
  };

  bool is_usual() const {
    return version == 1 && (pointer_encoding & 0x07) == DW_EH_PE_udata4 &&
           count_encoding == DW_EH_PE_udata4 &&
           row_encoding == (DW_EH_PE_datarel | DW_EH_PE_sdata4);
  }

  // The last row that starts at or before the offset; null if there is none.
  const Row* find(std::int64_t offset) const {
    const Row* const rows = reinterpret_cast<const Row*>(this + 1);
    std::uint32_t low = 0;
    for (std::uint32_t high = count; low < high;) {
      const std::uint32_t middle = low + (high - low) / 2;
      rows[middle].function <= offset ? low = middle + 1 : high = middle;
    }
    return low > 0 ? rows + low - 1 : nullptr;
  }
};

}  // namespace

UnwindInfo find_unwind_info(std::uint64_t index, std::uint64_t instruction) {
  const auto& header = *reinterpret_cast<const Index*>(index);
  const Index::Row* const row =
      header.is_usual() ? header.find(static_cast<std::int64_t>(instruction - index)) : nullptr;
  if (row == nullptr) return {};
  const std::uint64_t function = index + row->function;
  Bytes entry = entry_at(reinterpret_cast<const std::uint8_t*>(index) + row->entry);
  const std::uint8_t* const link = entry.here();
  const CommonEntry common = read_common_entry(entry_at(link - entry.fixed<std::uint32_t>()));
  entry.number(common.address_encoding);  // The start, which the row has given.
  if (instruction - function >= static_cast<std::uint64_t>(entry.number(common.address_encoding)))
    return {};
  if (common.has_augmentation_data) entry.take(entry.leb128());
  UnwindRule rule = RuleBuilder(common, function, instruction).run(entry);
  rule.uses_second_key = common.uses_second_key;
  return {function, rule};
}

std::uint64_t unwind_index_of(std::uint64_t elf_header) {
  const auto& header = *reinterpret_cast<const Elf64_Ehdr*>(elf_header);
  const auto* const segments = reinterpret_cast<const Elf64_Phdr*>(elf_header + header.e_phoff);
  std::uint64_t bias = elf_header, index = 0;
  for (const Elf64_Phdr* segment = segments; segment != segments + header.e_phnum; segment++) {
    if (segment->p_type == PT_LOAD && segment->p_offset == 0) bias -= segment->p_vaddr;
    if (segment->p_type == PT_GNU_EH_FRAME) index = segment->p_vaddr;
  }
  return index != 0 ? bias + index : 0;
}

}  // namespace mixtrace::runtime
