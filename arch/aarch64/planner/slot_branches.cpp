// Finds the branches through import slots: PLT stubs, and what -fno-plt leaves in their place.
#include "arch/aarch64/planner/slot_branches.h"

#include <elf.h>

#include <algorithm>
#include <unordered_map>

#include "arch/aarch64/planner/known_addresses.h"
#include "arch/code_facts.h"

namespace mixtrace::planner {
namespace {

using namespace a64;
using Bytes = std::span<const std::uint8_t>;

std::uint64_t slot_in_stub(Bytes stub, std::uint64_t address) {
  return adrp_target(word_at(stub), address) + immediate(word_at(stub, 1)) * 8ULL;
}

struct Code {
  std::uint64_t address;
  Bytes bytes;
};

// Constants share a segment with the code, so sections tell more, if there are any.
std::vector<Code> code_of(const symbols::ElfFile& file) {
  std::vector<Code> all;
  for (const symbols::Section& section : file.sections()) {
    if ((section.flags & SHF_EXECINSTR) == 0) continue;
    const Bytes bytes = file.bytes_from(section.address);
    all.push_back(
        {section.address, bytes.first(std::min<std::size_t>(section.size, bytes.size()))});
  }
  if (!all.empty()) return all;
  for (const symbols::Segment& segment : file.segments()) {
    if ((segment.flags & PF_X) != 0)
      all.push_back({segment.address, file.bytes_from(segment.address)});
  }
  return all;
}

}  // namespace

// adrp x16, SLOT; ldr x17, [x16, SLOT]; maybe add x16, x16, SLOT and autia1716; br x17
std::size_t plt_stub_size(Bytes code) {
  const Word page = word_at(code), load = word_at(code, 1);
  if (!is_adrp(page) || rd(page) != kIp0 || !is_load(load) || rn(load) != kIp0 || rd(load) != kIp1)
    return 0;
  std::size_t next = 2;
  if (is_add(word_at(code, next)) && rd(word_at(code, next)) == kIp0) next++;
  if (is_hint(word_at(code, next))) next++;
  return word_at(code, next) == br(kIp1) ? (next + 1) * kSize : 0;
}

std::optional<std::uint64_t> slot_of_stub(const symbols::ElfFile& file, std::uint64_t address) {
  if (is_bti(word_at(file.bytes_from(address)))) address += kSize;
  const Bytes code = file.bytes_from(address);
  return plt_stub_size(code) != 0 ? std::optional(slot_in_stub(code, address)) : std::nullopt;
}

std::optional<Call> call_before(const symbols::ElfFile& file, std::uint64_t return_address) {
  const std::uint64_t address = return_address - kSize;
  const Word word = word_at(file.bytes_from(address));
  if (!is_bl(word)) return std::nullopt;
  // The low 26 bits are a signed count of instructions.
  return Call{.target = address + (static_cast<std::int32_t>(word << 6) >> 4)};
}

std::vector<SlotBranch> find_slot_branches(const symbols::ElfFile& file,
                                           std::span<const symbols::ImportSlot> slots) {
  std::unordered_map<std::uint64_t, std::uint32_t> index;
  for (std::uint32_t i = 0; i < slots.size(); i++) index.emplace(slots[i].address, i);
  std::vector<SlotBranch> branches;
  if (slots.empty()) return branches;

  for (auto [address, bytes] : code_of(file)) {
    KnownAddresses known;
    while (bytes.size() >= kSize) {
      const Word word = word_at(bytes);
      const std::size_t stub_size = is_adrp(word) ? plt_stub_size(bytes) : 0;
      const std::uint64_t slot =
          stub_size != 0 ? slot_in_stub(bytes, address) : known.step(word, address).slot;
      if (const auto found = slot != 0 ? index.find(slot) : index.end();
          found != index.end() && (stub_size != 0 || rn(word) != kLink)) {
        branches.push_back({.address = address, .slot = found->second, .slot_address = slot});
      }
      const std::size_t size = std::max<std::size_t>(stub_size, kSize);
      address += size;
      bytes = bytes.subspan(size);
    }
  }
  return branches;
}

}  // namespace mixtrace::planner
