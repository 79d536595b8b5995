// Numbers the distinct call paths: a path is its parent and one more key.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

namespace mixtrace::analysis {

// A lookup may run for each call, so this is a flat table with linear probing that is at most a
// quarter full. std::unordered_map costs a division and two dependent loads more.
class PathTable {
 public:
  static constexpr std::uint32_t kNone = UINT32_MAX;

  PathTable() : slots_(std::size_t{1} << kInitialBits) {}

  // kNone if the path has not been added.
  std::uint32_t find(std::uint32_t parent, std::uint32_t key) const {
    return slots_[slot_of(combine(parent, key))].path;
  }

  void add(std::uint32_t parent, std::uint32_t key, std::uint32_t path) {
    if (++size_ * 4 > slots_.size()) grow();
    const std::uint64_t both = combine(parent, key);
    slots_[slot_of(both)] = {both, path};
  }

  // It must have been added.
  void remove(std::uint32_t parent, std::uint32_t key) {
    size_--;
    std::size_t index = slot_of(combine(parent, key));
    slots_[index] = {};
    // Those behind it may have been pushed there by it, and a search would now stop at the gap.
    while (slots_[index = (index + 1) & (slots_.size() - 1)].path != kNone) {
      const Slot moved = std::exchange(slots_[index], {});
      slots_[slot_of(moved.parent_and_key)] = moved;
    }
  }

 private:
  static constexpr unsigned kInitialBits = 8;
  static constexpr std::uint64_t kParentMultiplier = 0x9e3779b97f4a7c15;
  static constexpr std::uint64_t kKeyMultiplier = 0xc2b2ae3d27d4eb4f;

  struct Slot {
    std::uint64_t parent_and_key = UINT64_MAX;
    std::uint32_t path = kNone;
  };

  static std::uint64_t combine(std::uint32_t parent, std::uint32_t key) {
    return std::uint64_t{parent} << 32 | key;
  }

  // The slot that holds this, or the free one that would.
  std::size_t slot_of(std::uint64_t both) const {
    // Both halves are small and dense. One multiplier for the whole would put them in clusters.
    std::size_t index =
        ((both >> 32) * kParentMultiplier + (both & UINT32_MAX) * kKeyMultiplier) >> shift_;
    while (slots_[index].parent_and_key != both && slots_[index].path != kNone) [[unlikely]] {
        index = (index + 1) & (slots_.size() - 1);
      }
    return index;
  }

  void grow() {
    std::vector<Slot> old(slots_.size() * 2);
    old.swap(slots_);
    shift_--;
    for (const Slot& slot : old) {
      if (slot.path != kNone) slots_[slot_of(slot.parent_and_key)] = slot;
    }
  }

  std::vector<Slot> slots_;
  unsigned shift_ = 64 - kInitialBits;
  std::size_t size_ = 0;
};

}  // namespace mixtrace::analysis
