#pragma once

#include "trace/reader.h"
#include "views/common/output.h"
#include "views/text/commands.h"

namespace mixtrace::views {

// `graph --task`: which process started which thread or process.
void task_graph(const trace::Reader& reader, const GraphConfig& config, Output& out);

}  // namespace mixtrace::views
