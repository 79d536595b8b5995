// The one list of the probes.
#pragma once

#include "views/table/topic.h"

namespace mixtrace::views {

Topics topics_of_probes();

}  // namespace mixtrace::views
