// Finds the call paths that hold the most time, in memory that does not depend on how many there
// are.
//
// One walk adds each call's time to a few counters, which a hash of the names on its path chooses:
// a count-min sketch. Light paths share counters with heavy ones, so a path counts as heavy if all
// of its counters are among the highest. That takes in a few light paths, and misses no heavy one.
// Their exact times are left to a second walk, with PathOptions::only.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "analysis/function_names.h"
#include "analysis/scope.h"

namespace mixtrace::analysis {

// Of the names from the outermost call down. That of the empty path is 0.
enum class PathHash : std::uint64_t {};

// `name` is from SharedNames::hash_of().
PathHash extend_path(PathHash caller, std::uint64_t name);

struct PathCount {
  std::uint64_t paths = 0;
  bool is_exact = true;
};

class HeavyPaths {
 public:
  // Chooses up to about `most` paths of up to `most_levels` calls. The scope must have no focus.
  HeavyPaths(const Scope& scope, FunctionNames& names, std::size_t most, std::uint32_t most_levels,
             unsigned workers);

  bool contains(PathHash path) const;
  // Of all paths, heavy or not.
  PathCount count() const { return count_; }

 private:
  std::vector<bool> is_high_;  // By counter.
  PathCount count_;
};

}  // namespace mixtrace::analysis
