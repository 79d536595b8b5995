// The call graph and the flame graph, weighed by the bytes that were allocated. Both throw Error
// for a trace that was recorded without --track=mem.
#pragma once

#include "views/export/dump.h"
#include "views/text/commands.h"

namespace mixtrace::views {

// In text/graph.cpp, whose layout it shares.
void graph_memory(const trace::Reader& reader, const GraphConfig& config, Output& out);
void dump_memory_flame_graph(const trace::Reader& reader, const DumpConfig& config, Output& out);

}  // namespace mixtrace::views
