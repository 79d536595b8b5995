#include "probes/memory/runtime/block_table.h"

#include <sys/mman.h>

namespace mixtrace::runtime::memory {

void* provide(std::atomic<void*>& slot, std::size_t size, bool is_leaf) {
  void* present = slot.load(std::memory_order_acquire);
  if (present != nullptr) return present;
  void* const fresh = map_private(size);
  if (fresh == nullptr) return nullptr;
  if (is_leaf) system_call(SYS_madvise, fresh, size, MADV_WIPEONFORK);
  system_call(SYS_madvise, fresh, size, MADV_NOHUGEPAGE);  // It is sparse.
  if (slot.compare_exchange_strong(present, fresh)) return fresh;
  unmap(fresh, size);
  return present;
}

}  // namespace mixtrace::runtime::memory
