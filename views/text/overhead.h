// The part of `info` that says what the recording cost.
#pragma once

#include <string>

#include "trace/model.h"

namespace mixtrace::views {

// Lines of text; none if the trace does not tell.
std::string describe_overhead(const trace::RecordingEnd& end);

}  // namespace mixtrace::views
