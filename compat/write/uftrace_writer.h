// Writes a data directory that uftrace 0.13 to 0.19 reads.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "analysis/timeline.h"

namespace mixtrace::compat {

struct WriteOptions {
  std::string directory;  // It must be empty.
  bool has_values = true;
  std::string note;  // Lines to add to note.txt.
};

// Calls its argument with each step of the scope, in time order.
using StepSource = std::function<void(const std::function<void(const analysis::Step&)>&)>;

// Returns a sentence for each kind of data that the format has no place for. Throws Error.
std::vector<std::string> write_uftrace(const analysis::Scope& scope, const WriteOptions& options,
                                       const StepSource& for_each_step);

}  // namespace mixtrace::compat
