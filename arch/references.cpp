#include "arch/references.h"

#include <algorithm>

namespace mixtrace::planner {

References::References(std::span<const symbols::FunctionSymbol> functions)
    : functions_(functions), inner_targets_(functions.size()), kinds_(functions.size()) {
  starts_.reserve(functions.size());
  for (const symbols::FunctionSymbol& function : functions) starts_.push_back(function.address);
}

std::optional<std::size_t> References::preceding(std::uint64_t address) const {
  const auto after = std::upper_bound(starts_.begin(), starts_.end(), address);
  if (after == starts_.begin()) return std::nullopt;
  return after - starts_.begin() - 1;
}

bool References::is_entry(std::uint64_t address) const {
  return std::binary_search(starts_.begin(), starts_.end(), address);
}

void References::add(std::uint64_t target, Kind kind) {
  const std::optional<std::size_t> index = preceding(target);
  if (!index) return;
  const std::uint64_t offset = target - starts_[*index];
  if (offset == 0) {
    if (!has(*index, kind)) kinds_[*index] |= kind;
  } else if (offset >= functions_[*index].size) {
    // Tables of ranges hold the addresses at which functions end.
    if (kind != kAddressTaken) kinds_[*index] |= kIntoPadding;
  } else if (offset < 32) {
    inner_targets_[*index] |= std::uint32_t{1} << offset;
  }
}

}  // namespace mixtrace::planner
