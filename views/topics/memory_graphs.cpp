#include "views/topics/memory_graphs.h"

#include "analysis/memory.h"
#include "views/export/folded_stacks.h"
#include "views/text/caveats.h"
#include "views/topics/memory.h"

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
