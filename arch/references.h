// Who refers to the first bytes of each function, gathered from the whole file by many threads.
#pragma once

#include <atomic>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "symbols/function_table.h"

namespace mixtrace::planner {

class References {
 public:
  enum Kind : std::uint8_t {
    kCalled = 1,
    kAddressTaken = 2,
    kJumpedTo = 4,
    kBranchedTo = 8,
    kIntoPadding = 16,  // Of the bytes between this function and the next.
    kFlagsRead = 32,    // A caller takes a result from the flags, which the hook does not keep.
  };

  explicit References(std::span<const symbols::FunctionSymbol> functions);

  // The last function that starts at or before the address.
  std::optional<std::size_t> preceding(std::uint64_t address) const;
  bool is_entry(std::uint64_t address) const;

  void add(std::uint64_t target, Kind kind);

  // Bit N is set if control may arrive at byte N, for N from 1.
  std::uint32_t inner_targets(std::size_t function) const { return inner_targets_[function]; }
  bool has(std::size_t function, Kind kind) const { return (kinds_[function] & kind) != 0; }

 private:
  std::span<const symbols::FunctionSymbol> functions_;
  std::vector<std::uint64_t> starts_;
  std::vector<std::atomic<std::uint32_t>> inner_targets_;
  std::vector<std::atomic<std::uint8_t>> kinds_;
};

}  // namespace mixtrace::planner
