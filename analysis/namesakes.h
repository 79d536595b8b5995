// Knows, during a walk, whether a call is inside another of the same displayed name. Its time is
// then a part of that call's, and a row's total must not take it again.
#pragma once

#include <cstdint>
#include <mutex>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "analysis/function_names.h"

namespace mixtrace::analysis {

// FunctionNames for the workers of one walk.
class SharedNames {
 public:
  explicit SharedNames(FunctionNames& names) : names_(names) {}

  NameId id_of(trace::FunctionId function) {
    const std::lock_guard lock(mutex_);
    return names_.id_of(function);
  }
  // Unlike an id, it does not depend on which name was asked for first.
  std::uint64_t hash_of(trace::FunctionId function) {
    const std::lock_guard lock(mutex_);
    return std::hash<std::string_view>()(names_.of(function));
  }

 private:
  FunctionNames& names_;
  std::mutex mutex_;
};

// One worker's. It numbers the functions that run, which in a large program are few, from 1.
class Namesakes {
 public:
  using Slot = std::uint32_t;
  static constexpr Slot kNone = 0;

  Namesakes(const trace::Metadata& metadata, SharedNames& names)
      : names_(&names), by_function_(metadata.functions.size()) {}

  // kNone until add().
  Slot slot_of(trace::FunctionId function) const { return by_function_[index_of(function)].own; }

  Slot add(trace::FunctionId function) {
    const auto slot = static_cast<Slot>(innermost_.size());
    innermost_.push_back(kNone);
    const Slot first = first_by_name_.try_emplace(names_->id_of(function), slot).first->second;
    by_function_[index_of(function)] = {slot, first};
    return slot;
  }

  // Returns the slot of the nearest open call of the same name, or kNone. Give that to leave().
  Slot enter(trace::FunctionId function) {
    const Slots slots = by_function_[index_of(function)];
    return std::exchange(innermost_[slots.first_of_name], slots.own);
  }
  void leave(trace::FunctionId function, Slot outer) {
    innermost_[by_function_[index_of(function)].first_of_name] = outer;
  }

 private:
  struct Slots {
    Slot own = kNone, first_of_name = kNone;
  };

  SharedNames* names_;
  std::vector<Slots> by_function_;
  std::vector<Slot> innermost_{kNone};  // Of the open calls of a name, by the name's first slot.
  std::unordered_map<NameId, Slot> first_by_name_;
};

}  // namespace mixtrace::analysis
