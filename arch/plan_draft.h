// The bookkeeping of a PlanWriter, which is the same on every architecture.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <set>
#include <span>
#include <vector>

#include "arch/assembler.h"
#include "arch/plan_writer.h"

namespace mixtrace::planner {

struct PlanDraft {
  using Bytes = std::span<const std::uint8_t>;
  using Window = std::array<std::uint8_t, 32>;
  static constexpr std::size_t kHookTableSize = 128;
  static constexpr std::size_t kStubAlignment = 16;

  // The arena starts with `reserved` bytes, the hook table among them.
  PlanDraft(const symbols::ElfFile& elf, PlanWriter::Placement where, std::size_t reserved);

  // Bytes of the module, as the remembered patches leave them.
  Window read(std::uint64_t address) const;
  // The runtime checks at least `checked_size` old bytes.
  protocol::Patch& patch(std::uint64_t address, std::size_t checked_size, Bytes replacement);
  // For one that an entry's may overlap.
  void remember_last_patch(std::uint64_t address) { rewritten[address] = code.patches.size() - 1; }

  void add_trap(std::uint64_t address) { traps.insert(placement.bias + address); }
  void store_site(std::size_t offset, const protocol::Site& site);
  void start_stub(std::uint64_t address);
  std::uint64_t slot_of(protocol::Hook hook) const {
    return placement.arena + static_cast<std::size_t>(hook) * sizeof(void*);
  }
  // Turns `moved`, which came from these bytes, into origins.
  void note_moved(std::uint64_t address, std::size_t size);

  // Traps that are still in the module replace their `nop`.
  GeneratedCode finish(Bytes nop, Bytes trap);

  const symbols::ElfFile& file;
  PlanWriter::Placement placement;
  GeneratedCode code;
  std::map<std::uint64_t, std::size_t> rewritten;
  std::set<std::uint64_t> traps;  // In the process. Those that have not moved to a stub.
  std::vector<MovedInstruction> moved;
};

}  // namespace mixtrace::planner
