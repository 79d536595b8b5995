#include "views/common/folded_stacks.h"

#include <fmt/core.h>

#include <string>
#include <vector>

#include "views/common/escape.h"

namespace mixtrace::views {

using analysis::CallTree;

void write_folded_stacks(const CallTree& tree, analysis::FunctionNames& names,
                         const std::function<std::uint64_t(const CallTree::Node&)>& count,
                         Output& out) {
  std::string stack;
  std::vector<std::size_t> lengths{0};  // Of `stack`, by depth.
  for (const CallTree::Index index : tree.preorder()) {
    if (out.closed()) return;
    if (index == CallTree::kRoot) continue;
    const CallTree::Node& node = tree[index];
    lengths.resize(node.depth);
    stack.resize(lengths.back());
    if (node.depth > 1) stack += ';';
    stack += folded_text(names.of(node.function));
    lengths.push_back(stack.size());
    if (const std::uint64_t number = count(node); number > 0) {
      out.write(fmt::format("{} {}\n", stack, number));
    }
  }
}

}  // namespace mixtrace::views
