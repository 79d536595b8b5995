// Charges blocks to their sites, and follows what is live; see probes/memory/wire.h.
//
// A forked child starts with an empty heap. What it inherits stays its parent's, so freeing that
// changes no figure of either.
#pragma once

#include "libmcount/probe_kit/mapping_table.h"
#include "libmcount/probe_kit/tracker.h"
#include "probes/memory/runtime/block_table.h"
#include "probes/memory/runtime/heap_samples.h"
#include "probes/memory/wire.h"

#pragma GCC visibility push(hidden)
namespace mixtrace::runtime::memory {

struct Heap {
  BlockTable blocks;
  MappingTable mappings;
  HeapSamples samples;
};

inline std::atomic<void*>& heap_slot() {
  return mixtrace_fork_page.of_track[static_cast<int>(protocol::kMemoryTrack)];
}

// Null until this process has allocated.
inline Heap* existing_heap() {
  return static_cast<Heap*>(heap_slot().load(std::memory_order_acquire));
}

enum class Origin : std::uint8_t { kAllocator, kMapping };

void note_allocation(const CallSite& site, Origin origin, std::uint64_t address,
                     std::uint64_t size);
// For what has been taken out of a table of the heap.
void note_release(const CallSite& site, Heap& heap, Block block);

}  // namespace mixtrace::runtime::memory
#pragma GCC visibility pop
