// Looks beyond the end of -r, for a time filter to judge the calls that are open there.
#pragma once

#include <cstddef>
#include <vector>

#include "analysis/scope.h"

namespace mixtrace::analysis {

// For each of the `count` open calls of the stream, innermost first: how long it goes on after the
// range. The search stops at `enough`, which is also the answer for a call whose end is not seen.
std::vector<trace::Nanos> time_after_range(const Scope& scope, trace::StreamId stream,
                                           std::size_t count, trace::Nanos enough);

}  // namespace mixtrace::analysis
