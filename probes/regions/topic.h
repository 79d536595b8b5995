// The annotations of include/mixtrace.h and of the Python package.
#pragma once

#include "views/table/topic.h"

namespace mixtrace::views {

extern const Topic kRegionsTopic;

}  // namespace mixtrace::views
