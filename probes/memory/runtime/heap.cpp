#include "probes/memory/runtime/heap.h"

#include "probes/memory/runtime/classes.h"
#include "probes/memory/wire.h"

namespace mixtrace::runtime::memory {
namespace {

using namespace protocol::memory;

Tally& account_of(const Tally& site, SiteCounter which) {
  return ledger::tally_at(static_cast<std::uint32_t>(site.get(which)));
}

Tally& site_for(const Tracker& tracker, const CallPath& path) {
  const TallyKey of_class{{static_cast<std::uint64_t>(current_class())}};
  Tally& site = tracker.tally(kSite, path.id, of_class);
  if (site.counters[kItsFunction].load(std::memory_order_acquire) != 0 ||
      ledger::number_of(site) == ledger::kSpareTally) {
    return site;
  }
  // Without room for its path, a site is shared by all functions.
  const TallyKey of_function{{site.path == path.id ? path.name_hash : 0}};
  const auto number_of = [](EntryType type, PathId id, const TallyKey& key) {
    return ledger::number_of(Tracker::process_tally(type, id, key));
  };
  site.counters[kItsPath] = number_of(kPathAccount, site.path, {});
  if (current_class() != TextId{})
    site.counters[kItsClass] = number_of(kClassAccount, {}, of_class);
  site.counters[kItsFunction] = number_of(kFunctionAccount, {}, of_function);
  return site;
}

std::uint64_t charge(Tally& account, std::uint64_t size) {
  const std::uint64_t live = account.add(kLive, size);
  account.raise_to(kPeak, live);
  return live;
}

// Returns the live bytes of the process.
std::uint64_t discharge(Heap& heap, Block block) {
  Tally& site = ledger::tally_at(block.site);
  site.add(kFreedBytes, block.size);
  account_of(site, kItsPath).add(kLive, -block.size);
  account_of(site, kItsFunction).add(kLive, -block.size);
  if (site.get(kItsClass) != 0) account_of(site, kItsClass).add(kLive, -block.size);
  return heap.samples.account().add(kLive, -block.size);
}

Heap* open_heap() {
  if (Heap* const heap = existing_heap()) return heap;
  auto* const fresh = static_cast<Heap*>(map_private(sizeof(Heap)));
  if (fresh == nullptr) return nullptr;
  fresh->samples.start(Tracker::process_tally(kHeap, {}));
  if (void* other = nullptr; !heap_slot().compare_exchange_strong(other, fresh))
    unmap(fresh, sizeof(Heap));
  return existing_heap();
}

}  // namespace

void note_allocation(const CallSite& call, Origin origin, std::uint64_t address,
                     std::uint64_t size) {
  const Tracker tracker(call);
  if (!tracker) return;
  const CallPath path = tracker.path();
  // An allocator also maps memory outside any request, as on a thread of its own.
  if (origin == Origin::kMapping && path.is_from_allocator) return;
  Heap* const heap = open_heap();
  Tally& site = site_for(tracker, path);
  site.add(kAllocations, 1);
  site.add(kBytes, size);
  const Block block{ledger::number_of(site), size};
  Block replaced;
  if (heap == nullptr || block.site == ledger::kSpareTally ||
      !(origin == Origin::kMapping ? heap->mappings.put(address, {block.site, block.size})
                                   : heap->blocks.put(address, block, replaced))) {
    site.add(kFreedBytes, size);  // Its release will go unseen, which makes it no leak.
    ledger::header()->overflowed = 1;
    return;
  }
  if (replaced.site != 0) discharge(*heap, replaced);
  charge(account_of(site, kItsPath), size);
  charge(account_of(site, kItsFunction), size);
  if (site.get(kItsClass) != 0) charge(account_of(site, kItsClass), size);
  if (heap->samples.is_news(charge(heap->samples.account(), size))) heap->samples.take(tracker);
}

void note_release(const CallSite& site, Heap& heap, Block block) {
  if (block.site == 0 || !heap.samples.is_news(discharge(heap, block))) return;
  if (has_interrupted_hook()) return;  // The release is counted; only a sample is skipped.
  if (const Tracker tracker(site); tracker) heap.samples.take(tracker);
}

}  // namespace mixtrace::runtime::memory
