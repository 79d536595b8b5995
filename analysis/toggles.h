// When the triggers trace_on and trace_off act. They act on all threads, so they are found in a
// walk of their own, before the one that they steer.
#pragma once

#include <vector>

#include "trace/model.h"

namespace mixtrace::analysis {

class Scope;

// The times at which tracing changes its state, in order, given that it starts in `starts_on`.
std::vector<trace::Nanos> find_toggles(const Scope& scope, bool starts_on);

}  // namespace mixtrace::analysis
