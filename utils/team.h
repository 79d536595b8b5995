// The processes that share one analysis, as under `mpirun -n K mixtrace report`.
//
// All of them open the same trace and run the same code. An analysis that is worth splitting does
// its share, and all_gather() gives every member all partial results. Only member 0 prints.
//
// An analysis gets its team from its analysis::Scope. If that was made with a team of several, the
// analysis is a collective operation: every member must run it, in the same order as the others.
#pragma once

#include <cstddef>
#include <cstring>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace mixtrace {

// By default one process, alone.
class Team {
 public:
  virtual ~Team() = default;

  virtual unsigned size() const { return 1; }
  virtual unsigned member() const { return 0; }
  // Each member's bytes, in order. All members must call it, from their main thread.
  virtual std::vector<std::string> all_gather(std::string_view bytes) const {
    return {std::string(bytes)};
  }

  // Splits `count` items, such as ranks, into one run for each member.
  bool owns(std::size_t index, std::size_t count) const {
    return index * size() / count == member();
  }

  template <typename Item>
  std::vector<std::vector<Item>> all_gather_items(const std::vector<Item>& items) const {
    static_assert(std::is_trivially_copyable_v<Item>);
    std::vector<std::vector<Item>> lists;
    for (const std::string& bytes :
         all_gather({reinterpret_cast<const char*>(items.data()), items.size() * sizeof(Item)})) {
      std::vector<Item>& list = lists.emplace_back(bytes.size() / sizeof(Item));
      if (!list.empty()) std::memcpy(list.data(), bytes.data(), list.size() * sizeof(Item));
    }
    return lists;
  }

  template <typename Item>
  std::vector<Item> concatenate(const std::vector<Item>& items) const {
    std::vector<Item> all;
    for (const auto& list : all_gather_items(items))
      all.insert(all.end(), list.begin(), list.end());
    return all;
  }

  static const Team& alone() {
    static const Team team;
    return team;
  }
};

}  // namespace mixtrace
