// What --track=mem found: who allocated how much, and what stayed.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "analysis/call_tree.h"
#include "analysis/function_names.h"
#include "analysis/scope.h"

namespace mixtrace::analysis {

struct MemoryUse {
  std::uint64_t allocations = 0, bytes = 0;
  std::uint64_t peak = 0;    // The most that was live at once in one process.
  std::uint64_t leaked = 0;  // Live when its process ended.

  // Of another process.
  void merge(const MemoryUse& other) {
    allocations += other.allocations;
    bytes += other.bytes;
    peak = std::max(peak, other.peak);
    leaked += other.leaked;
  }
};

// Functions that are displayed alike count as one. Each block is in one entry of each table, and in
// that of classes only if it had one.
struct MemoryProfile {
  struct OfFunction {
    trace::FunctionId function{};
    MemoryUse use;
  };

  std::map<NameId, OfFunction> functions;
  CallTree paths;  // Only its shape counts.
  std::map<CallTree::Index, MemoryUse> path_uses;
  std::map<std::int32_t, MemoryUse> ranks;
  std::map<std::pair<std::string, std::int32_t>, MemoryUse> classes;  // With the rank.

  std::uint64_t class_ends_without_begin = 0, classes_too_deep = 0;
  bool has_bounds_for_peaks = false;  // A filter kept only a part of what some peak is about.
};

// --tid, -F and -N apply. No other filter does.
MemoryProfile profile_memory(const Scope& scope, FunctionNames& names);

// As build_call_trees(), but calls are allocations, and durations are bytes. The largest child
// comes first. Processes that ran one executable share a tree.
std::vector<CallTree> build_memory_trees(const Scope& scope, FunctionNames& names);

struct HeapSample {
  trace::Nanos time = 0;
  std::uint64_t live = 0;
};

// For each process, with one of its streams.
void for_each_heap_history(
    const Scope& scope,
    const std::function<void(trace::StreamId, const std::vector<HeapSample>&)>& visit);

}  // namespace mixtrace::analysis
