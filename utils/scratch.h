// Containers for data that grows with a trace and cannot be streamed, such as messages that must be
// matched. Together they take a fixed amount of memory; the rest lies in a nameless file in
// $TMPDIR or /var/tmp. Growing one throws Error if that disk is full.
#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <memory_resource>
#include <vector>

namespace mixtrace {

// Thread-safe.
std::pmr::memory_resource& scratch_memory();

template <typename T>
struct ScratchAllocator {
  using value_type = T;

  ScratchAllocator() = default;
  template <typename Other>
  explicit(false) ScratchAllocator(ScratchAllocator<Other> /*other*/) {}

  T* allocate(std::size_t count) {
    return std::pmr::polymorphic_allocator<T>(&scratch_memory()).allocate(count);
  }
  void deallocate(T* items, std::size_t count) {
    std::pmr::polymorphic_allocator<T>(&scratch_memory()).deallocate(items, count);
  }
  bool operator==(const ScratchAllocator&) const = default;
};

template <typename T>
using ScratchVector = std::vector<T, ScratchAllocator<T>>;

template <typename Key, typename Value>
using ScratchMap = std::map<Key, Value, std::less<>, ScratchAllocator<std::pair<const Key, Value>>>;

}  // namespace mixtrace
