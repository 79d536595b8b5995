#include "analysis/call_tree.h"

#include <map>
#include <tuple>
#include <unordered_map>
#include <utility>

#include "analysis/busiest_line.h"

namespace mixtrace::analysis {
namespace {

using Index = CallTree::Index;
constexpr Index kRoot = CallTree::kRoot;

Backtrace backtrace_of(const std::vector<CallPath>& paths, const CallPath& focus) {
  Backtrace backtrace{.first = focus.first, .statistics = focus.statistics};
  for (const CallPath* path = &focus; path->parent != PathTable::kNone;
       path = &paths[path->parent]) {
    backtrace.functions.push_back(path->function);
  }
  std::reverse(backtrace.functions.begin(), backtrace.functions.end());
  return backtrace;
}

void make_root_the_sum_of_its_children(CallTree& tree) {
  CallTree::Node& root = tree[kRoot];
  if (root.children.empty()) return;
  root.function = tree[root.children.front()].function;
  root.first = tree[root.children.front()].first;
  Nanos sum = 0;
  for (const Index child : root.children) {
    sum += tree[child].statistics.total;
    root.statistics.off_cpu += tree[child].statistics.off_cpu;
    root.statistics.sampled.system += tree[child].statistics.sampled.system;
  }
  root.statistics.add(Call{.entered = root.first.time}, Outcome{.duration = sum}, true,
                      Detail::kSpreads);
}

// For each path, whether it has a part in a tree: for its own calls, or as the parent of such a
// path.
std::vector<bool> find_shown_paths(const Scope& scope, const std::vector<CallPath>& paths) {
  std::vector<bool> is_shown(paths.size());
  for (std::size_t index = paths.size(); index-- > 0;) {
    const CallPath& path = paths[index];
    is_shown[index] = path.parent != PathTable::kNone && path.in_focus == scope.has_focus() &&
                      (is_shown[index] || !path.statistics.empty());
    if (is_shown[index]) is_shown[path.parent] = true;
  }
  return is_shown;
}

}  // namespace

Index CallTree::append(Index parent, FunctionId function) {
  const Index index = nodes_.size();
  nodes_.push_back({.function = function, .parent = parent, .depth = nodes_[parent].depth + 1});
  nodes_[parent].children.push_back(index);
  return index;
}

Index CallTree::child(Index parent, FunctionId function, FunctionNames& names) {
  const std::uint32_t name = index_of(names.id_of(function));
  Index index = by_name_.find(parent, name);
  if (index == PathTable::kNone) {
    index = append(parent, function);
    by_name_.add(parent, name, index);
  }
  return index;
}

std::vector<Index> CallTree::add(const CallTree& other, Index top, Index onto,
                                 FunctionNames& names) {
  std::vector<Index> places;
  std::vector<Index> path;  // Ours, by depth below `onto`.
  for (const Index theirs : other.preorder(top)) {
    const Node& node = other[theirs];
    path.resize(node.depth - other[top].depth);
    path.push_back(theirs == top ? onto : child(path.back(), node.function, names));
    nodes_[path.back()].add(node.statistics, node.first);
    places.push_back(path.back());
  }
  return places;
}

void CallTree::sort_by_first_call() {
  sort_children([](const Node& a, const Node& b) {
    return std::tie(a.first, a.function) < std::tie(b.first, b.function);
  });
}

std::vector<Index> CallTree::preorder(Index top) const {
  std::vector<Index> order;
  for (std::vector<Index> pending{top}; !pending.empty();) {
    const Node& node = nodes_[order.emplace_back(pending.back())];
    pending.pop_back();
    pending.insert(pending.end(), node.children.rbegin(), node.children.rend());
  }
  return order;
}

std::vector<Index> CallTree::find_outer_namesakes(FunctionNames& names) const {
  std::vector<Index> outer(size(), kRoot);
  std::unordered_map<NameId, Index> innermost;
  std::vector<Index> path;
  for (const Index node : preorder()) {
    if (node == kRoot) continue;
    for (; path.size() >= nodes_[node].depth; path.pop_back()) {
      innermost[names.id_of(nodes_[path.back()].function)] = outer[path.back()];
    }
    outer[node] = std::exchange(innermost[names.id_of(nodes_[node].function)], node);
    path.push_back(node);
  }
  return outer;
}

std::vector<bool> CallTree::find_recursion(FunctionNames& names) const {
  std::vector<bool> is_recursive;
  for (const Index outer : find_outer_namesakes(names)) is_recursive.push_back(outer != kRoot);
  return is_recursive;
}

std::vector<CallTree> build_call_trees(const Scope& scope, FunctionNames& names,
                                       const PathOptions& options, unsigned workers) {
  const std::vector<CallPath> paths = collect_call_paths(scope, names, options, workers);
  const std::vector<bool> is_shown = find_shown_paths(scope, paths);
  std::map<trace::SessionId, std::size_t> path_counts;
  for (std::size_t index = 0; index < paths.size(); index++) {
    if (is_shown[index]) path_counts[paths[index].session]++;
  }
  std::map<trace::SessionId, CallTree> by_session;
  for (const auto& [session, count] : path_counts) by_session[session].reserve(count + 1);
  std::vector<Index> node_of_path(paths.size(), kRoot);
  // Only for the nodes that several functions share.
  std::map<std::pair<trace::SessionId, Index>, BusiestLine> lines;
  for (std::size_t index = 0; index < paths.size(); index++) {
    if (!is_shown[index]) continue;
    const CallPath& path = paths[index];
    CallTree& tree = by_session[path.session];
    if (path.in_focus && !paths[path.parent].in_focus) {
      tree.backtraces.push_back(backtrace_of(paths, path));
    } else if (path.function == kFolded) {
      node_of_path[index] = tree.append(node_of_path[path.parent], kFolded);
    } else {
      node_of_path[index] = tree.child(node_of_path[path.parent], path.function, names);
    }
    CallTree::Node& node = tree[node_of_path[index]];
    if (path.function != node.function) lines.try_emplace({path.session, node_of_path[index]});
    if (path.first < node.first) node.function = path.function;
    node.add(path.statistics, path.first);
  }
  for (std::size_t index = 0; index < paths.size(); index++) {
    const CallPath& path = paths[index];
    const auto line = lines.find({path.session, node_of_path[index]});
    if (line == lines.end() || !is_shown[index] || path.statistics.empty()) continue;
    line->second.add(scope.metadata(), path.function,
                     static_cast<std::int64_t>(path.statistics.total));
  }
  for (const auto& [place, line] : lines) {
    FunctionId& function = by_session[place.first][place.second].function;
    function = line.function_or(function);
  }

  std::vector<CallTree> trees;
  for (auto& [session, tree] : by_session) {
    tree.session = session;
    tree.sort_by_first_call();
    std::sort(tree.backtraces.begin(), tree.backtraces.end(),
              [](const Backtrace& a, const Backtrace& b) {
                return std::tie(a.first, a.functions) < std::tie(b.first, b.functions);
              });
    if (!scope.has_focus()) make_root_the_sum_of_its_children(tree);
    if (!tree[kRoot].statistics.empty()) trees.push_back(std::move(tree));
  }
  return trees;
}

CallTree build_whole_tree(const Scope& scope, FunctionNames& names, PathOptions options,
                          unsigned workers) {
  options.ranks = Ranks::kOneTree;
  std::vector<CallTree> trees = build_call_trees(scope, names, options, workers);
  return trees.empty() ? CallTree() : std::move(trees.front());
}

CallTree sum_trees(std::span<const CallTree> trees, FunctionNames& names) {
  CallTree sum;
  for (const CallTree& tree : trees) sum.add(tree, kRoot, kRoot, names);
  sum.sort_by_first_call();
  return sum;
}

}  // namespace mixtrace::analysis
