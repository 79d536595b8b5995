// `report --messages` and `report --waits`. Both need the two ends of every message, so they read
// all ranks, and --rank only chooses among their rows.
#pragma once

#include "views/table/topic.h"

namespace mixtrace::views {

extern const Topic kMessagesTopic;
extern const Topic kWaitsTopic;

}  // namespace mixtrace::views
