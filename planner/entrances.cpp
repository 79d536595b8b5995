#include "planner/entrances.h"

#include <algorithm>
#include <numeric>

namespace mixtrace::planner {
namespace {

using protocol::Entrance;
using protocol::TailCall;

constexpr std::size_t kMostTails = 8;

template <typename T>
void append_array(std::vector<std::uint8_t>& arena, const std::vector<T>& array) {
  const auto* const bytes = reinterpret_cast<const std::uint8_t*>(array.data());
  arena.insert(arena.end(), bytes, bytes + array.size() * sizeof(T));
}

// Linkers differ in what precedes the branch.
std::uint64_t start_of_stub(const symbols::ElfFile& file, const SlotBranch& branch) {
  for (const std::uint64_t alignment : {16, 8}) {
    const std::uint64_t start = branch.address & -alignment;
    if (slot_of_stub(file, start) == branch.slot_address) return start;
  }
  return branch.address;
}

// A filter, a trigger or a probe needs each of its calls.
bool needs_each_call(const Choice& choice) {
  return choice.rule.is_named() || choice.stand_in ||
         choice.info.intercept != protocol::Intercept::kNone ||
         (choice.info.flags & protocol::SiteInfo::kEntryOnly) != 0;
}

}  // namespace

bool is_in_plt(const symbols::ElfFile& file, const SlotBranch& branch) {
  return std::ranges::any_of(file.sections(), [&](const symbols::Section& section) {
    return branch.address - section.address < section.size && section.name.starts_with(".plt");
  });
}

std::uint32_t EntranceList::offset_of(std::uint64_t address) const {
  return static_cast<std::uint32_t>(address - file_.begin());
}

void EntranceList::add_library_call(const SlotBranch& branch, const protocol::RestPatch& rest) {
  const Choice& choice = module_.imports[branch.slot].choice;
  const symbols::ElfFile& elf = file_.elf();
  const std::uint64_t key =
      is_in_plt(elf, branch) ? start_of_stub(elf, branch) : branch.address + slot_branch_size() - 1;
  entrances_.push_back({.function = choice.info.function,
                        .offset = offset_of(key),
                        .slot_offset = offset_of(branch.slot_address),
                        .kind = Entrance::Kind::kLibraryCall,
                        .rest = needs_each_call(choice) ? protocol::RestPatch{} : rest});
  library_calls_[branch.slot_address] = offset_of(key);
}

// Those to pruned functions are left out: no call of them is kept.
void EntranceList::add_tail_calls(const FunctionFacts& facts, Entrance& entrance) {
  std::vector<TailCall> found;
  for (const Call& call : file_.facts().calls_of(facts)) {
    if (call.is_tail == 0) continue;
    const Choice* const callee = module_.choice_called_by(call);
    if (callee != nullptr ? callee->fate == Fate::kPruned : call.through_slot == 0) continue;
    TailCall tail{.offset = offset_of(call.target), .is_slot = call.through_slot};
    if (const auto hooked = library_calls_.find(call.target); hooked != library_calls_.end())
      tail = {.offset = hooked->second};
    if (std::ranges::none_of(found, [&](TailCall other) { return other.offset == tail.offset; }))
      found.push_back(tail);
  }
  // The first stands for an indirect jump: it leads nowhere, but shows that there is a tail call.
  if (facts.has(FunctionFacts::kJumpsIndirectly)) found.insert(found.begin(), TailCall{});
  found.resize(std::min(found.size(), kMostTails));
  entrance.first_tail = static_cast<std::uint32_t>(tails_.size());
  entrance.tail_count = static_cast<std::uint16_t>(found.size());
  tails_.insert(tails_.end(), found.begin(), found.end());
}

void EntranceList::add_patched_calls(std::size_t index) {
  constexpr std::uint64_t kLongestPatch = 8;
  const std::uint64_t entry = file_.functions()[index].address;
  for (const Call& call : file_.facts().calls_of(file_.facts().functions[index])) {
    if (call.is_tail != 0 || call.address - entry >= kLongestPatch) continue;
    const Choice* const callee = module_.choice_called_by(call);
    const bool is_hooked = callee != nullptr && callee->fate == Fate::kHooked;
    if (!is_hooked && call.through_slot == 0) continue;
    patched_calls_.push_back({.function = is_hooked ? callee->info.function : 0,
                              .offset = offset_of(call.address + call.size - 1),
                              .slot_offset = is_hooked ? 0 : offset_of(call.target),
                              .kind = Entrance::Kind::kPatchedCall});
  }
}

void EntranceList::add_function(std::size_t index, const protocol::RestPatch& rest) {
  const Choice& choice = module_.functions[index];
  const FunctionFacts& facts = file_.facts().functions[index];
  const std::uint64_t address = file_.functions()[index].address;
  Entrance entrance{.function = choice.info.function,
                    .offset = offset_of(address),
                    .is_address_taken = facts.has(FunctionFacts::kIsAddressTaken),
                    .rest = needs_each_call(choice) ? protocol::RestPatch{} : rest};
  add_tail_calls(facts, entrance);
  entrances_.push_back(entrance);
  add_patched_calls(index);
  const symbols::FunctionSymbol* const part =
      facts.cold_part != 0 ? file_.table().containing(address + facts.cold_part) : nullptr;
  // Hand-written code also jumps into the middle of other functions.
  const auto is_own_function = [&] {
    return file_.facts().functions[part - file_.functions().data()].obstacle !=
           Obstacle::kNotAFunction;
  };
  if (part == nullptr || is_own_function()) return;
  entrances_.push_back({.function = choice.info.function,
                        .offset = offset_of(part->address),
                        .kind = Entrance::Kind::kColdPart});
}

void EntranceList::append_to(std::vector<std::uint8_t>& arena, protocol::PlanBody& body) {
  // A function's own entrance must be its first.
  entrances_.insert(entrances_.end(), patched_calls_.begin(), patched_calls_.end());
  std::ranges::stable_sort(entrances_, {}, &Entrance::function);
  std::vector<std::uint32_t> by_offset(entrances_.size());
  std::iota(by_offset.begin(), by_offset.end(), 0);
  std::ranges::stable_sort(by_offset, {},
                           [&](std::uint32_t index) { return entrances_[index].offset; });
  arena.resize((arena.size() + alignof(Entrance) - 1) & -alignof(Entrance));
  body.entrances_offset = static_cast<std::uint32_t>(arena.size());
  body.entrance_count = static_cast<std::uint32_t>(entrances_.size());
  append_array(arena, entrances_);
  append_array(arena, by_offset);
  append_array(arena, tails_);
}

std::uint64_t EntranceList::size_bound(const LoadedModule& module) {
  const std::uint64_t hooked = std::ranges::count(module.functions, Fate::kHooked, &Choice::fate);
  return (4 * hooked + module.branches.size() + 1) * (sizeof(Entrance) + sizeof(std::uint32_t)) +
         hooked * kMostTails * sizeof(TailCall);
}

}  // namespace mixtrace::planner
