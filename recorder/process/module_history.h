// Where a process's modules were at any recent time. A sample is named some time after it was
// taken, when a library may have been closed and another put in its place. Not thread-safe.
#pragma once

#include <cstdint>
#include <deque>
#include <vector>

#include "planner/files/module_file.h"
#include "trace/model.h"

namespace mixtrace::recorder {

inline constexpr trace::Nanos kForEver = ~trace::Nanos{0};

struct PlacedModule {
  planner::ModuleFile* file = nullptr;  // Null for the vDSO and our runtime, which no sample shows.
  std::uint64_t begin = 0, end = 0, bias = 0;

  friend bool operator==(const PlacedModule&, const PlacedModule&) = default;
};

struct ModuleLayout {
  std::vector<PlacedModule> modules;
  trace::Nanos until = 0;  // The next change that is known so far.

  // Null if there is none.
  const PlacedModule* holding(std::uint64_t address) const;
};

class ModuleHistory {
 public:
  // From `now` on the process has exactly these modules.
  void update(const std::vector<PlacedModule>& modules, trace::Nanos now);
  // From `now` on it has these too.
  void add(const std::vector<PlacedModule>& modules, trace::Nanos now);
  ModuleLayout at(trace::Nanos time) const;

 private:
  struct Stay {
    PlacedModule module;
    trace::Nanos since = 0, until = kForEver;
  };

  std::vector<Stay> loaded_;
  std::deque<Stay> unloaded_;  // The latest few thousand, by `until`.
};

}  // namespace mixtrace::recorder
