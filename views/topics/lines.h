// `report --lines`.
#pragma once

#include "views/table/topic.h"

namespace mixtrace::views {

extern const Topic kLinesTopic;

}  // namespace mixtrace::views
