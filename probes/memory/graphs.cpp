#include "probes/memory/graphs.h"

#include "probes/memory/analysis.h"
#include "probes/memory/topic.h"
#include "views/common/caveats.h"
#include "views/common/folded_stacks.h"

namespace mixtrace::views {

void dump_memory_flame_graph(const trace::Reader& reader, const DumpConfig& config, Output& out) {
  require_memory(reader, config.selection);
  const analysis::Scope scope(reader, config.selection);
  analysis::FunctionNames names(scope.metadata(), scope.demangle());
  for (const analysis::CallTree& tree : analysis::build_memory_trees(scope, names)) {
    write_folded_stacks(
        tree, names, [](const auto& node) { return node.statistics.self; }, out);
  }
  finish_view(scope, {}, out);
}

}  // namespace mixtrace::views
