// Computes results on the members of a team, and gives each member all of them.
#pragma once

#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "utils/parallel.h"
#include "utils/team.h"

namespace mixtrace::analysis {

// These two are called alike. Members run one build, so plain structs travel as they are.
struct Packer {
  std::string bytes;

  template <typename Item>
  void operator()(const Item& item) {
    static_assert(std::is_trivially_copyable_v<Item>);
    bytes.append(reinterpret_cast<const char*>(&item), sizeof item);
  }
  template <typename Item, typename Allocator>
  void operator()(const std::vector<Item, Allocator>& items) {
    (*this)(items.size());
    for (const Item& item : items) (*this)(item);
  }
};

struct Unpacker {
  std::string_view bytes;

  template <typename Item>
  void operator()(Item& item) {
    std::memcpy(&item, bytes.data(), sizeof item);
    bytes.remove_prefix(sizeof item);
  }
  template <typename Item, typename Allocator>
  void operator()(std::vector<Item, Allocator>& items) {
    std::size_t count = 0;
    (*this)(count);
    items.resize(count);
    for (Item& item : items) (*this)(item);
  }
};

// Returns compute(index) for each index below `count`. transfer(result, visit) must call visit() on
// each field of a result.
template <typename Compute, typename Transfer>
auto compute_in_team(const Team& team, std::size_t count, const Compute& compute,
                     const Transfer& transfer) {
  std::vector<decltype(compute(count))> results(count);
  parallel_for(count, usable_cpus(), [&](std::size_t index, unsigned /*worker*/) {
    if (team.owns(index, count)) results[index] = compute(index);
  });
  if (team.size() == 1) return results;

  Packer packer;
  for (std::size_t index = 0; index < count; index++) {
    if (!team.owns(index, count)) continue;
    packer(index);
    transfer(results[index], packer);
  }
  for (const std::string& bytes : team.all_gather(packer.bytes)) {
    for (Unpacker unpacker{bytes}; !unpacker.bytes.empty();) {
      std::size_t index = 0;
      unpacker(index);
      transfer(results[index], unpacker);
    }
  }
  return results;
}

}  // namespace mixtrace::analysis
