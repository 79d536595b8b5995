#include "symbols/frame_rules.h"

#include <dwarf.h>
#include <elf.h>
#include <elfutils/libdw.h>
#include <libelf.h>

#include <cstdlib>
#include <utility>

namespace mixtrace::symbols {
namespace {

struct Registers {  // By their DWARF numbers.
  unsigned stack_pointer, frame_pointer;
};

Registers registers_of(std::uint16_t machine) {
  return machine == EM_AARCH64 ? Registers{31, 29} : Registers{7, 6};
}

struct RegisterLocation {
  bool is_known = false;
  std::optional<std::int32_t> offset;  // None if the register is as it was.
};

RegisterLocation location_of(Dwarf_Frame* frame, int number) {
  Dwarf_Op room[3];
  Dwarf_Op* ops = nullptr;
  std::size_t count = 0;
  if (::dwarf_frame_register(frame, number, room, &ops, &count) != 0) return {};
  if (count == 0) return {.is_known = true};
  if (ops[0].atom != DW_OP_call_frame_cfa) return {};
  if (count == 1) return {true, 0};
  if (count != 2 || ops[1].atom != DW_OP_plus_uconst) return {};
  return {true, static_cast<std::int32_t>(ops[1].number)};
}

std::optional<FrameRule> rule_of(Dwarf_Frame* frame, Registers registers) {
  bool is_signal = false;
  const int return_register = ::dwarf_frame_info(frame, nullptr, nullptr, &is_signal);
  Dwarf_Op* ops = nullptr;
  std::size_t count = 0;
  if (return_register < 0 || is_signal || ::dwarf_frame_cfa(frame, &ops, &count) != 0 ||
      count != 1 || ops->atom != DW_OP_bregx ||
      (ops->number != registers.stack_pointer && ops->number != registers.frame_pointer)) {
    return std::nullopt;
  }
  const RegisterLocation return_address = location_of(frame, return_register);
  const RegisterLocation frame_pointer =
      location_of(frame, static_cast<int>(registers.frame_pointer));
  if (!return_address.offset || !frame_pointer.is_known) return std::nullopt;
  return FrameRule{.from_frame_pointer = ops->number == registers.frame_pointer,
                   .frame_offset = static_cast<std::int32_t>(ops->number2),
                   .return_offset = *return_address.offset,
                   .frame_pointer_offset = frame_pointer.offset};
}

}  // namespace

struct FrameRules::Impl {
  std::shared_ptr<const ElfFile> file;
  std::unique_ptr<Elf, decltype(&::elf_end)> elf{nullptr, ::elf_end};
  std::unique_ptr<Dwarf_CFI, decltype(&::dwarf_cfi_end)> table{nullptr, ::dwarf_cfi_end};
};

FrameRules::FrameRules(std::shared_ptr<const ElfFile> file) : impl_(std::make_unique<Impl>()) {
  impl_->file = std::move(file);
  const std::span<const std::uint8_t> content = impl_->file->content();
  ::elf_version(EV_CURRENT);
  // Reading the unwind table writes nothing.
  impl_->elf.reset(::elf_memory(const_cast<char*>(reinterpret_cast<const char*>(content.data())),
                                content.size()));
  if (impl_->elf) impl_->table.reset(::dwarf_getcfi_elf(impl_->elf.get()));
}

FrameRules::~FrameRules() = default;

std::optional<FrameRule> FrameRules::at(std::uint64_t address) {
  Dwarf_Frame* found = nullptr;
  if (!impl_->table || ::dwarf_cfi_addrframe(impl_->table.get(), address, &found) != 0)
    return std::nullopt;
  const std::unique_ptr<Dwarf_Frame, decltype(&std::free)> frame(found, std::free);
  return rule_of(frame.get(), registers_of(impl_->file->machine()));
}

}  // namespace mixtrace::symbols
