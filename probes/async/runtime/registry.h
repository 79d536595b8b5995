// Values by key, for any thread and without a lock. An entry never moves and is never unmapped, so
// a library may hold on to its address. Only one thread at a time may add or remove a given key.
#pragma once

#include <atomic>
#include <cstdint>

#include "libmcount/state.h"

#pragma GCC visibility push(hidden)
namespace mixtrace::runtime::async {

template <typename Value>
class Registry {
 public:
  struct Entry {
    std::atomic<std::uint64_t> key;  // 0 while it is free.
    Entry* next;
    Value value;

    void remove() { key.store(0, std::memory_order_release); }
  };

  Entry* find(std::uint64_t key) {
    if (key == 0) return nullptr;
    Entry* entry = bucket(key).load(std::memory_order_acquire);
    while (entry != nullptr && entry->key.load(std::memory_order_acquire) != key) {
      entry = entry->next;
    }
    return entry;
  }

  // Replaces what the key had. Returns null if there is no memory.
  Entry* add(std::uint64_t key, const Value& value) {
    Entry* entry = find(key);
    if (entry == nullptr) entry = claim(key);
    if (entry != nullptr) entry->value = value;
    return entry;
  }

 private:
  static constexpr int kBucketBits = 8;

  std::atomic<Entry*>& bucket(std::uint64_t key) {
    return buckets_[key * 0x9e3779b97f4a7c15 >> (64 - kBucketBits)];
  }

  Entry* claim(std::uint64_t key) {
    std::atomic<Entry*>& first = bucket(key);
    for (Entry* entry = first.load(); entry != nullptr; entry = entry->next) {
      std::uint64_t free = 0;
      if (entry->key.compare_exchange_strong(free, key)) return entry;
    }
    auto* const entry = static_cast<Entry*>(allocate(sizeof(Entry)));
    if (entry == nullptr) return nullptr;
    entry->key.store(key, std::memory_order_relaxed);
    entry->next = first.load();
    while (!first.compare_exchange_weak(entry->next, entry)) continue;
    return entry;
  }

  std::atomic<Entry*> buckets_[1 << kBucketBits] = {};
};

}  // namespace mixtrace::runtime::async
#pragma GCC visibility pop
