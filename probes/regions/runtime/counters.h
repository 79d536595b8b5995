#pragma once

#include "probes/regions/runtime/regions.h"

#pragma GCC visibility push(hidden)
namespace mixtrace::runtime {

// `bits` are a double's. Under a time filter the tally stays exact, and the log gets each value
// that lasts as long as the filter asks, and of the others one in each such time.
void update_counter(const Tracker& tracker, protocol::regions::Site site, std::uint64_t bits,
                    bool adds);

}  // namespace mixtrace::runtime
#pragma GCC visibility pop
