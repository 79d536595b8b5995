#include "views/topics/memory_graphs.h"

#include <fmt/core.h>

#include <string>
#include <utility>
#include <vector>

#include "analysis/memory.h"
#include "views/export/escape.h"
#include "views/text/caveats.h"
#include "views/topics/memory.h"

namespace mixtrace::views {

void dump_memory_flame_graph(const trace::Reader& reader, const DumpConfig& config, Output& out) {
  using analysis::TreeNode;
  require_memory(reader);
  const analysis::Scope scope(reader, config.selection);
  analysis::FunctionNames names(scope.metadata(), scope.demangle());
  for (const analysis::CallTree& tree : analysis::build_memory_trees(scope, names)) {
    std::string stack;
    // Nodes, with the length of their parent's stack.
    std::vector<std::pair<std::uint32_t, std::size_t>> pending{{tree.nodes[0].first_child, 0}};
    while (!pending.empty() && !out.closed()) {
      const auto [index, length] = pending.back();
      pending.pop_back();
      if (index == TreeNode::kNone) continue;
      const TreeNode& node = tree.nodes[index];
      stack.resize(length);
      if (length > 0) stack += ';';
      stack += folded_text(names.of(node.function));
      if (node.statistics.self > 0) out.write(fmt::format("{} {}\n", stack, node.statistics.self));
      pending.emplace_back(node.next_sibling, length);
      pending.emplace_back(node.first_child, stack.size());
    }
  }
  finish_view(scope, {}, out);
}

}  // namespace mixtrace::views
