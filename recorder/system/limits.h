// The recorder lives under the job's `ulimit`, and must not run into it half-way.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "utils/unique_fd.h"

namespace mixtrace::recorder {

// Before the program starts. Throws Error, naming the limit to raise.
void check_limits();

// What the program itself needs is not known, so it may be our share that makes it fail.
struct TightLimit {
  std::string name, warning;
};
// `recorders` counts those that the job has on this host.
std::vector<TightLimit> tight_limits(int recorders);

// Once the program has its own.
void raise_own_limits();

// For a descriptor that we can do without. It is closed if it is one of the last few, which are
// kept for the trace and for the requests of the traced processes.
UniqueFd unless_scarce(UniqueFd descriptor);

// How many of those requests the last few can serve at once.
std::size_t most_requests_at_once();

}  // namespace mixtrace::recorder
