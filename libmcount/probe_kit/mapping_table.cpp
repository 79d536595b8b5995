#include "libmcount/probe_kit/mapping_table.h"

#include <sys/mman.h>

#include "libmcount/state.h"

namespace mixtrace::runtime {

// The index of the first range that begins below `end`.
std::size_t MappingTable::first_below(std::uint64_t end) const {
  std::size_t low = 0, high = count_;
  while (low < high) {
    const std::size_t middle = (low + high) / 2;
    if (ranges_[middle].begin < end) {
      high = middle;
    } else {
      low = middle + 1;
    }
  }
  return low;
}

bool MappingTable::insert(std::size_t index, Range range) {
  if (count_ == capacity_) {
    const std::size_t capacity = capacity_ == 0 ? 512 : 2 * capacity_;
    const long moved = capacity_ == 0 ? as_word(map_private(capacity * sizeof(Range)))
                                      : system_call(SYS_mremap, ranges_, capacity_ * sizeof(Range),
                                                    capacity * sizeof(Range), MREMAP_MAYMOVE);
    if (moved <= 0) return false;
    ranges_ = reinterpret_cast<Range*>(moved);
    capacity_ = capacity;
  }
  for (std::size_t next = count_++; next > index; next--) {
    ranges_[next] = ranges_[next - 1];
    order_for_signals();  // Or the loop would become a call of memmove.
  }
  ranges_[index] = range;
  return true;
}

bool MappingTable::put(std::uint64_t address, Mapping mapping) {
  const Locked locked(mixtrace_fork_page.mapping_lock);
  return insert(first_below(address), {address, address + mapping.size, mapping.owner});
}

std::uint32_t MappingTable::owner_at(std::uint64_t address) const {
  const Locked locked(mixtrace_fork_page.mapping_lock);
  const std::size_t index = first_below(address + 1);
  return index != count_ && address < ranges_[index].end ? ranges_[index].owner : 0;
}

Mapping MappingTable::take_piece(std::uint64_t begin, std::uint64_t end, std::uint64_t& address) {
  const Locked locked(mixtrace_fork_page.mapping_lock);
  const std::size_t index = first_below(end);
  if (begin >= end || index == count_ || ranges_[index].end <= begin) return {};
  const Range whole = ranges_[index];
  address = whole.begin > begin ? whole.begin : begin;
  if (whole.begin < begin) {
    ranges_[index].end = begin;
    if (whole.end > end) insert(index, {end, whole.end, whole.owner});
  } else if (whole.end > end) {
    ranges_[index].begin = end;
  } else {
    count_--;
    for (std::size_t next = index; next < count_; next++) {
      ranges_[next] = ranges_[next + 1];
      order_for_signals();
    }
  }
  return {whole.owner, (whole.end < end ? whole.end : end) - address};
}

}  // namespace mixtrace::runtime
