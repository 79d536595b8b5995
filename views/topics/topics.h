// The topics that need no probe, since calls and samples tell all that they show.
#pragma once

#include "views/table/topic.h"

namespace mixtrace::views {

extern const Topic kFunctionsTopic;  // Plain `report`.
extern const Topic kTaskTopic;
extern const Topic kRanksTopic;
extern const Topic kLinesTopic;

}  // namespace mixtrace::views
