// `report --lines`.
#pragma once

#include "views/topics/topic.h"

namespace mixtrace::views {

extern const Topic kLinesTopic;

}  // namespace mixtrace::views
