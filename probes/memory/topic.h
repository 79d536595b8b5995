// `report --mem`, and the live heap over time.
#pragma once

#include "views/table/topic.h"

namespace mixtrace::views {

extern const Topic kMemoryTopic;

// Throws Error for a trace that was recorded without --track=mem.
void require_memory(const trace::Reader& reader, const analysis::Selection& selection);

}  // namespace mixtrace::views
