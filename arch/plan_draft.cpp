#include "arch/plan_draft.h"

#include <algorithm>
#include <cstring>

namespace mixtrace::planner {
namespace {

using protocol::Patch;

static_assert(static_cast<std::size_t>(protocol::Hook::kCount) * sizeof(void*) <=
              PlanDraft::kHookTableSize);

void align(std::vector<std::uint8_t>& arena) {
  arena.resize((arena.size() + PlanDraft::kStubAlignment - 1) & ~(PlanDraft::kStubAlignment - 1));
}

}  // namespace

PlanDraft::PlanDraft(const symbols::ElfFile& elf, PlanWriter::Placement where, std::size_t reserved)
    : file(elf), placement(where) {
  code.arena.resize(reserved);
}

PlanDraft::Window PlanDraft::read(std::uint64_t address) const {
  Window window{};
  const std::span<const std::uint8_t> original = file.bytes_from(address);
  std::copy_n(original.begin(), std::min(original.size(), window.size()), window.begin());
  for (auto earlier = rewritten.lower_bound(address);
       earlier != rewritten.end() && earlier->first < address + window.size(); ++earlier) {
    const Patch& made = code.patches[earlier->second];
    const std::size_t offset = earlier->first - address;
    std::copy_n(made.replacement,
                std::min<std::size_t>(made.replacement_size, window.size() - offset),
                window.begin() + offset);
  }
  return window;
}

Patch& PlanDraft::patch(std::uint64_t address, std::size_t checked_size, Bytes replacement) {
  Patch result{
      .address = placement.bias + address,
      .expected_size = static_cast<std::uint8_t>(std::max(checked_size, replacement.size())),
      .replacement_size = static_cast<std::uint8_t>(replacement.size())};
  std::copy(replacement.begin(), replacement.end(), result.replacement);
  std::copy_n(read(address).begin(), result.expected_size, result.expected);
  return code.patches.emplace_back(result);
}

void PlanDraft::store_site(std::size_t offset, const protocol::Site& site) {
  std::memcpy(&code.arena[offset], &site, sizeof site);
}

void PlanDraft::start_stub(std::uint64_t address) {
  align(code.arena);
  code.stubs.push_back({static_cast<std::uint32_t>(code.arena.size()), address});
}

void PlanDraft::note_moved(std::uint64_t address, std::size_t size) {
  const std::uint64_t from = placement.bias + address;
  traps.erase(traps.lower_bound(from), traps.lower_bound(from + size));
  for (const MovedInstruction& instruction : moved) {
    code.origins.push_back({static_cast<std::uint32_t>(instruction.to - placement.arena),
                            static_cast<std::uint32_t>(instruction.from - placement.module_begin)});
  }
  moved.clear();
}

GeneratedCode PlanDraft::finish(Bytes nop, Bytes trap) {
  for (const std::uint64_t place : traps) {
    const std::uint64_t address = place - placement.bias;
    if (std::equal(nop.begin(), nop.end(), read(address).begin())) patch(address, 0, trap);
  }
  align(code.arena);
  code.origins_offset = static_cast<std::uint32_t>(code.arena.size());
  const auto* origins = reinterpret_cast<const std::uint8_t*>(code.origins.data());
  code.arena.insert(code.arena.end(), origins,
                    origins + code.origins.size() * sizeof(protocol::Origin));
  return std::move(code);
}

}  // namespace mixtrace::planner
