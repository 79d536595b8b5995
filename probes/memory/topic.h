// `report --mem`, and the live heap over time.
#pragma once

#include "views/table/topic.h"

namespace mixtrace::views {

extern const Topic kMemoryTopic;

}  // namespace mixtrace::views
