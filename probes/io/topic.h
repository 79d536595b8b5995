#pragma once

#include <string_view>

#include "probes/io/calls.h"
#include "views/table/topic.h"

namespace mixtrace::views {

extern const Topic kIoTopic;

// "hdf5", "vol", "mpiio", "stdio" or "posix".
std::string_view io_api_name(protocol::IoApi api);

// The calls of each thread, and the bytes of each process so far.
void draw_io(const TopicQuery& query, LaneSink& sink);

}  // namespace mixtrace::views
