// The live blocks of the heap, by address.
//
// The table shadows the address space, so no two live blocks share an entry. Only the thread that
// allocates a block writes its entry and only the one that frees it reads that, and the program has
// ordered the two. So entries need neither locks nor atomics.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "libmcount/probe_kit/ledger.h"
#include "libmcount/system.h"

#pragma GCC visibility push(hidden)
namespace mixtrace::runtime::memory {

struct Block {
  std::uint32_t site = 0;  // The number of its tally; 0 if there is no block.
  std::uint64_t size = 0;
};

// Zeroed memory that a forked child need not copy, for `slot` unless another thread is quicker.
void* provide(std::atomic<void*>& slot, std::size_t size, bool is_leaf);

// A sparse array. All zeros are an empty one.
template <typename Entry, int kKeyBits>
class Shadow {
 public:
  // Null if it has never been made.
  Entry* find(std::uint64_t key) const {
    auto* const middle = static_cast<Link*>(root_[top_of(key)].load(std::memory_order_acquire));
    void* const leaf =
        middle != nullptr ? middle[middle_of(key)].load(std::memory_order_acquire) : nullptr;
    return leaf != nullptr ? static_cast<Entry*>(leaf) + key % kLeafSize : nullptr;
  }

  // Null without memory.
  Entry* make(std::uint64_t key) {
    if (Entry* const entry = find(key)) return entry;
    auto* const middle =
        static_cast<Link*>(provide(root_[top_of(key)], kMiddleSize * sizeof(Link), false));
    if (middle != nullptr) provide(middle[middle_of(key)], kLeafSize * sizeof(Entry), true);
    return find(key);
  }

 private:
  using Link = std::atomic<void*>;
  static constexpr std::uint64_t kLeafSize = 1 << 17, kMiddleSize = 1 << 15;
  static constexpr std::uint64_t kRootSize =
      (std::uint64_t{1} << kKeyBits) / kLeafSize / kMiddleSize;

  static std::uint64_t top_of(std::uint64_t key) {
    return key / kLeafSize / kMiddleSize % kRootSize;
  }
  static std::uint64_t middle_of(std::uint64_t key) { return key / kLeafSize % kMiddleSize; }

  Link root_[kRootSize];
};

// Costs a quarter of the pages that hold small blocks, and 3% at most of the others.
class BlockTable {
 public:
  // Returns false without memory. `replaced` is an earlier block there, whose release went unseen.
  bool put(std::uint64_t address, Block block, Block& replaced) {
    if (block.size < kLargeSize) {
      std::uint32_t* const entry = small_.make(small_key(address));
      if (entry == nullptr) return false;
      replaced = {*entry / kLargeSize, *entry % kLargeSize};
      *entry = block.site * kLargeSize + static_cast<std::uint32_t>(block.size);
      return true;
    }
    Large* const entry = large_.make(address / kLargeSize);
    if (entry == nullptr) return false;
    replaced = {entry->site, entry->size};
    *entry = {block.size, block.site, static_cast<std::uint32_t>(address % kLargeSize)};
    return true;
  }

  Block take(std::uint64_t address) {
    if (std::uint32_t* const entry = small_.find(small_key(address));
        entry != nullptr && *entry != 0) {
      const Block block{*entry / kLargeSize, *entry % kLargeSize};
      *entry = 0;
      return block;
    }
    Large* const entry = large_.find(address / kLargeSize);
    if (entry == nullptr || entry->site == 0 || entry->offset != address % kLargeSize) return {};
    const Block block{entry->site, entry->size};
    entry->site = 0;
    return block;
  }

 private:
  static constexpr int kAddressBits = 48, kLargeBits = 9;
  static constexpr std::uint32_t kLargeSize = 1 << kLargeBits;
  static_assert(ledger::kTallyBits + kLargeBits <= 32);

  struct Large {
    std::uint64_t size;
    std::uint32_t site, offset;
  };

  // Most allocators align to 16 bytes. The odd multiples of 8 are kept apart, to cost those
  // nothing.
  static std::uint64_t small_key(std::uint64_t address) {
    address &= (std::uint64_t{1} << kAddressBits) - 1;
    return address >> 4 | (address >> 3 & 1) << (kAddressBits - 4);
  }

  Shadow<std::uint32_t, kAddressBits - 3> small_;
  Shadow<Large, kAddressBits - kLargeBits> large_;
};

}  // namespace mixtrace::runtime::memory
#pragma GCC visibility pop
