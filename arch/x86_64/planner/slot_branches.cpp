// Finds the branches through import slots. Relocations name the slots, so no linker's PLT layout
// is assumed. Nor is a disassembler needed: other bytes do not happen to spell the opcode followed
// by the exact distance to a slot.
#include <elf.h>

#include <cstring>
#include <unordered_map>

#include "arch/code_facts.h"
#include "arch/x86_64/decoder/decoder.h"

namespace mixtrace::planner {
namespace {

using Bytes = std::span<const std::uint8_t>;
using SlotIndex = std::unordered_map<std::uint64_t, std::uint32_t>;

void search(Bytes code, std::uint64_t address, std::string_view opcode, const SlotIndex& slots,
            std::vector<SlotBranch>& branches) {
  const std::size_t size = opcode.size() + sizeof(std::int32_t);
  // The last byte is the rarest.
  for (std::size_t last = opcode.size() - 1; last + sizeof(std::int32_t) < code.size(); last++) {
    const void* found =
        std::memchr(&code[last], opcode.back(), code.size() - sizeof(std::int32_t) - last);
    if (found == nullptr) return;
    last = static_cast<const std::uint8_t*>(found) - code.data();
    const std::size_t start = last + 1 - opcode.size();
    if (std::memcmp(&code[start], opcode.data(), opcode.size()) != 0) continue;
    std::int32_t distance = 0;
    std::memcpy(&distance, &code[last + 1], sizeof distance);
    if (const auto slot = slots.find(address + start + size + distance); slot != slots.end()) {
      branches.push_back(
          {.address = address + start, .slot = slot->second, .slot_address = slot->first});
    }
  }
}

}  // namespace

// Linkers differ in what precedes a stub's branch: an endbr64, or the slot's number.
std::optional<std::uint64_t> slot_of_stub(const symbols::ElfFile& file, std::uint64_t address) {
  for (int i = 0; i < 3; i++) {
    const Instruction instruction = Decoder::of_this_thread().decode(file.bytes_from(address));
    if (instruction.rip_offset != 0 && !instruction.is_lea) return instruction.target(address);
    if (instruction.size == 0 || instruction.flow != Flow::kNext) break;
    address += instruction.size;
  }
  return std::nullopt;
}

std::optional<Call> call_before(const symbols::ElfFile& file, std::uint64_t return_address) {
  constexpr std::size_t kLongest = 6;
  const Bytes code = file.bytes_from(return_address - kLongest);
  if (code.size() < kLongest) return std::nullopt;
  const bool through_slot = code[0] == 0xff && code[1] == 0x15;
  if (!through_slot && code[1] != 0xe8) return std::nullopt;
  std::int32_t distance = 0;
  std::memcpy(&distance, &code[2], sizeof distance);
  return Call{.target = return_address + distance, .through_slot = through_slot};
}

std::vector<SlotBranch> find_slot_branches(const symbols::ElfFile& file,
                                           std::span<const symbols::ImportSlot> slots) {
  SlotIndex index;
  for (std::uint32_t i = 0; i < slots.size(); i++) index.emplace(slots[i].address, i);
  std::vector<SlotBranch> branches;
  if (slots.empty()) return branches;

  for (const symbols::Segment& segment : file.segments()) {
    if ((segment.flags & PF_X) == 0) continue;
    const Bytes code = file.bytes_from(segment.address);
    search(code, segment.address, "\xff\x25", index, branches);  // jmp *slot(%rip)
    search(code, segment.address, "\xff\x15", index, branches);  // call *slot(%rip)
  }
  // A retpoline stub starts with mov slot(%rip), %r11. Elsewhere that only takes an address.
  if (const symbols::Section* plt = file.find_section(".plt")) {
    const Bytes code = file.bytes_from(plt->address);
    search(code.first(std::min<std::size_t>(plt->size, code.size())), plt->address, "\x4c\x8b\x1d",
           index, branches);
  }
  return branches;
}

}  // namespace mixtrace::planner
