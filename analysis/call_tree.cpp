#include "analysis/call_tree.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace mixtrace::analysis {
namespace {

constexpr std::uint32_t kNone = PathTable::kNone;

// Folds the paths of one session by displayed name.
class TreeBuilder {
 public:
  static constexpr std::uint32_t kRoot = 0;

  TreeBuilder() : tree_{.nodes = {TreeNode{}}}, parents_{kNone} {}

  std::uint32_t child(std::uint32_t parent, NameId name) {
    std::uint32_t node = table_.find(parent, index_of(name));
    if (node == kNone) {
      node = tree_.nodes.size();
      table_.add(parent, index_of(name), node);
      tree_.nodes.emplace_back();
      parents_.push_back(parent);
    }
    return node;
  }

  void add(std::uint32_t index, const CallPath& path) {
    TreeNode& node = tree_.nodes[index];
    node.statistics.merge(path.statistics);
    if (path.first < node.first) {
      node.first = path.first;
      node.function = path.function;
    }
  }

  void add_backtrace(const std::vector<CallPath>& paths, const CallPath& focus) {
    Backtrace backtrace{.first = focus.first, .statistics = focus.statistics};
    for (const CallPath* path = &focus; path->parent != kNone; path = &paths[path->parent]) {
      backtrace.functions.push_back(path->function);
    }
    std::reverse(backtrace.functions.begin(), backtrace.functions.end());
    tree_.backtraces.push_back(std::move(backtrace));
  }

  CallTree finish(trace::SessionId session) {
    tree_.session = session;
    link_children();
    std::sort(tree_.backtraces.begin(), tree_.backtraces.end(),
              [](const Backtrace& a, const Backtrace& b) { return a.first < b.first; });
    return std::move(tree_);
  }

 private:
  void link_children() {
    std::vector<TreeNode>& nodes = tree_.nodes;
    std::vector<std::uint32_t> latest_first(nodes.size() - 1);
    std::iota(latest_first.begin(), latest_first.end(), kRoot + 1);
    std::sort(latest_first.begin(), latest_first.end(),
              [&](std::uint32_t a, std::uint32_t b) { return nodes[b].first < nodes[a].first; });
    for (const std::uint32_t node : latest_first) {
      nodes[node].next_sibling = std::exchange(nodes[parents_[node]].first_child, node);
    }
  }

  CallTree tree_;
  PathTable table_;
  std::vector<std::uint32_t> parents_;
};

void make_root_the_sum_of_its_children(std::vector<TreeNode>& nodes) {
  TreeNode& root = nodes.front();
  if (root.first_child == kNone) return;
  root.function = nodes[root.first_child].function;
  root.first = nodes[root.first_child].first;
  Nanos sum = 0;
  for (std::uint32_t child = root.first_child; child != kNone; child = nodes[child].next_sibling) {
    sum += nodes[child].statistics.total;
    root.statistics.off_cpu += nodes[child].statistics.off_cpu;
  }
  root.statistics.add(Call{.entered = root.first.time}, Outcome{.duration = sum}, true,
                      Detail::kSpreads);
}

}  // namespace

std::vector<CallTree> build_call_trees(const Scope& scope, FunctionNames& names, Detail detail,
                                       unsigned workers, Ranks ranks) {
  const std::vector<CallPath> paths = collect_call_paths(scope, detail, workers, ranks);
  std::vector<TreeBuilder> builders(scope.metadata().sessions.size());
  std::vector<std::uint32_t> node_of_path(paths.size(), TreeBuilder::kRoot);
  for (std::size_t index = 0; index < paths.size(); index++) {
    const CallPath& path = paths[index];
    // The callers of a kept call are kept, so nothing hangs below what is skipped here.
    if (path.statistics.empty() || path.in_focus != scope.has_focus()) continue;
    TreeBuilder& builder = builders[index_of(path.session)];
    if (path.in_focus && !paths[path.parent].in_focus) {
      builder.add_backtrace(paths, path);
    } else {
      node_of_path[index] = builder.child(node_of_path[path.parent], names.id_of(path.function));
    }
    builder.add(node_of_path[index], path);
  }

  std::vector<CallTree> trees;
  for (std::uint32_t session = 0; session < builders.size(); session++) {
    CallTree tree = builders[session].finish(trace::SessionId{session});
    if (!scope.has_focus()) make_root_the_sum_of_its_children(tree.nodes);
    if (!tree.nodes.front().statistics.empty()) trees.push_back(std::move(tree));
  }
  return trees;
}

}  // namespace mixtrace::analysis
