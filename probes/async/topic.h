#pragma once

#include "views/table/topic.h"

namespace mixtrace::views {

// Operations in HDF5's event sets, and MPI requests.
extern const Topic kAsyncTopic;

}  // namespace mixtrace::views
