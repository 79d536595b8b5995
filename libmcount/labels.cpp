#include "libmcount/labels.h"

#include "libmcount/channel.h"

namespace mixtrace::runtime {
namespace {

constexpr std::uint64_t kForgotten = ~std::uint64_t{0};

struct Slot {
  std::atomic<std::uint64_t> address;
  std::atomic<std::uint64_t> info;  // A SiteInfo, or kForgotten.
};

// Open addressing, at most half full. Readers take no lock, so an outgrown table is never freed.
struct Table {
  std::size_t capacity;  // A power of two.
  std::size_t used;
  Slot* slots;

  Slot& slot_for(std::uint64_t address) const {
    for (std::size_t i = address * 0x9e3779b97f4a7c15 >> 32;; i++) {
      Slot& slot = slots[i & (capacity - 1)];
      const std::uint64_t found = slot.address.load(std::memory_order_acquire);
      if (found == address || found == 0) return slot;
    }
  }

  void store(std::uint64_t address, std::uint64_t info) {
    Slot& slot = slot_for(address);
    if (slot.address == 0) used++;
    slot.info = info;
    slot.address = address;
  }
};

constinit std::atomic<Table*> current_table{nullptr};

Table* table_with_room(std::size_t more) {
  Table* const old = current_table;
  const std::size_t needed = 2 * (more + (old != nullptr ? old->used : 0));
  if (old != nullptr && old->capacity >= needed) return old;
  std::size_t capacity = 1024;
  while (capacity < 2 * needed) capacity *= 2;
  auto* table = static_cast<Table*>(allocate(sizeof(Table) + capacity * sizeof(Slot)));
  if (table == nullptr) return nullptr;
  *table = {.capacity = capacity, .used = 0, .slots = reinterpret_cast<Slot*>(table + 1)};
  for (std::size_t i = 0; old != nullptr && i < old->capacity; i++) {
    if (old->slots[i].address != 0) table->store(old->slots[i].address, old->slots[i].info);
  }
  current_table = table;
  return table;
}

std::uint64_t stored_info(std::uint64_t address) {
  const Table* table = current_table.load(std::memory_order_acquire);
  if (table == nullptr) return kForgotten;
  const Slot& slot = table->slot_for(address);
  return slot.address.load(std::memory_order_acquire) == address
             ? slot.info.load(std::memory_order_relaxed)
             : kForgotten;
}

[[gnu::noinline]] SiteInfo ask_for_label(std::uint64_t address) {
  protocol::Label label{.address = address};
  Channel channel(protocol::RequestType::kNameAddress, process.settings.process);
  channel.send(address);
  if (!channel.receive(label.info)) label.info = {};
  add_labels(&label, 1);
  return label.info;
}

}  // namespace

void add_labels(const protocol::Label* labels, std::size_t count) {
  if (count == 0) return;
  const Locked locked(mixtrace_fork_page.label_lock);
  Table* table = table_with_room(count);
  for (std::size_t i = 0; table != nullptr && i < count; i++) {
    table->store(labels[i].address, __builtin_bit_cast(std::uint64_t, labels[i].info));
  }
}

void forget_labels(std::uint64_t begin, std::uint64_t end) {
  const Locked locked(mixtrace_fork_page.label_lock);
  const Table* table = current_table;
  for (std::size_t i = 0; table != nullptr && i < table->capacity; i++) {
    Slot& slot = table->slots[i];
    if (slot.address >= begin && slot.address < end) slot.info = kForgotten;
  }
}

SiteInfo find_known_label(std::uint64_t address) {
  const std::uint64_t info = stored_info(address);
  return __builtin_bit_cast(SiteInfo, info != kForgotten ? info : 0);
}

SiteInfo find_label(std::uint64_t address) {
  const std::uint64_t info = stored_info(address);
  return info != kForgotten ? __builtin_bit_cast(SiteInfo, info) : ask_for_label(address);
}

}  // namespace mixtrace::runtime
