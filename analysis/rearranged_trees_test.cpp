#include "analysis/rearranged_trees.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <string>
#include <tuple>
#include <vector>

#include "analysis/heavy_paths.h"
#include "analysis/testing/fake_trace.h"

namespace mixtrace::analysis {
namespace {

using Index = CallTree::Index;

// "main 1/10/4{f 2/6/6}": calls, total and self time.
std::string text_of(const CallTree& tree, Index parent, FunctionNames& names) {
  std::string text;
  for (const Index child : tree[parent].children) {
    const Statistics& calls = tree[child].statistics;
    text.append(text.empty() ? "" : " ").append(names.of(tree[child].function));
    text += " " + std::to_string(calls.calls) + "/" + std::to_string(calls.total) + "/" +
            std::to_string(calls.self);
    if (!tree[child].children.empty()) text += "{" + text_of(tree, child, names) + "}";
  }
  return text;
}

// main walks a binary tree of 65,534 short calls. Three of its leaves take a millisecond.
void walk_binary_tree(FakeTrace& trace, const std::string& left, const std::string& right) {
  Nanos time = 0;
  const auto walk = [&](const auto& self, unsigned node) -> void {
    trace.enter(node == 1 ? "main" : node % 2 == 0 ? left : right, time++);
    if (node < 1 << 15) {
      self(self, 2 * node);
      self(self, 2 * node + 1);
    }
    trace.leave(time += node == 33'000 || node == 54'321 || node == 65'535 ? 1'000'000 : 1);
  };
  walk(walk, 1);
}

// Of the nodes that take a millisecond.
std::string slow_paths(const CallTree& tree, FunctionNames& names) {
  std::string text;
  for (const Index index : tree.preorder()) {
    const CallTree::Node& node = tree[index];
    if (index == CallTree::kRoot || node.statistics.total < 1'000'000) continue;
    text += std::to_string(node.depth) + " " + std::string(names.of(node.function)) + " " +
            std::to_string(node.statistics.total) + "\n";
  }
  return text;
}

TEST(CallTree, AmongManyPathsTheSlowOnesAreTheSameWhenOthersAreDroppedOrFolded) {
  FakeTrace trace;
  walk_binary_tree(trace, "left", "right");
  const Scope all(trace, {}), slow(trace, {.min_duration = 1'000'000});
  FunctionNames names(trace.metadata(), all.demangle());
  const std::string expected = slow_paths(build_whole_tree(all, names, {}, 1), names);
  ASSERT_EQ(std::ranges::count(expected, '\n'), 45);

  const CallTree filtered = build_whole_tree(slow, names, {}, 1);
  EXPECT_EQ(slow_paths(filtered, names), expected);
  EXPECT_EQ(filtered.size(), 1 + 45U);

  const HeavyPaths heavy(all, names, /*most=*/100, /*most_levels=*/100, /*workers=*/1);
  const CallTree folded = build_whole_tree(all, names, {.only = &heavy}, 1);
  EXPECT_EQ(slow_paths(folded, names), expected);
  EXPECT_LT(folded.size(), 300U);
  EXPECT_EQ(heavy.count().paths, 65'535U);

  const CallTree cut = build_whole_tree(all, names, {.most_paths = 100}, 1);
  EXPECT_LT(cut.size(), 200U);
  Nanos time = 0;
  for (const CallTree::Node& node : cut)
    time += node.function == kFolded ? node.statistics.total : node.statistics.self;
  EXPECT_EQ(time, filtered[CallTree::kRoot].statistics.total);
}

TEST(CallTree, OverloadsShareTheirCallees) {
  FakeTrace trace;
  walk_binary_tree(trace, "_Z5visiti", "_Z5visitl");
  const Scope scope(trace, {});
  FunctionNames names(trace.metadata(), scope.demangle());
  EXPECT_EQ(collect_call_paths(scope, names, {}, 1).size(), 2 + 2 * 15U);

  const CallTree tree = build_whole_tree(scope, names, {}, 1);
  ASSERT_EQ(tree.size(), 1 + 16U);
  for (const CallTree::Node& node : tree) {
    EXPECT_EQ(node.statistics.calls, node.depth == 0 ? 1 : 1U << (node.depth - 1));
  }
}

TEST(CallTree, CountsTheTimeOfARecursiveFunctionOnceWhenCutOrInverted) {
  FakeTrace trace;
  trace.enter("main", 0).enter("f", 10).call("f", 20, 25).leave(30);
  trace.enter("g", 40).call("f", 50, 52).leave(60).leave(100);
  const Scope scope(trace, {});
  FunctionNames names(trace.metadata(), scope.demangle());
  const CallTree tree = build_call_trees(scope, names, {}, 1).front();

  CallTree cut;
  const NameId f = names.id_of(tree[tree[1].children.front()].function);
  for (const Index node : outermost_nodes(tree, f, names)) {
    cut.add(tree, node, cut.child(CallTree::kRoot, tree[node].function, names), names);
  }
  EXPECT_EQ(text_of(cut, CallTree::kRoot, names), "f 2/22/17{f 1/5/5}");

  CallTree inverted;
  Inverter inverter(tree, inverted, names);
  for (Index node = 0; node < inverted.size(); node++) inverter.grow(node);
  EXPECT_EQ(text_of(inverted, CallTree::kRoot, names),
            "main 1/100/60 "
            "f 3/22/22{main 1/20/15 f 1/0/5{main 1/0/5} g 1/2/2{main 1/2/2}} "
            "g 1/20/18{main 1/20/18}");
}

TEST(CallTree, ComparesRanksAndCountsAnAbsentOneAsZero) {
  trace::Metadata metadata;
  metadata.functions = {{.symbol = "<unknown>"}, {.symbol = "f"}};
  metadata.sessions = {{.rank = 0}, {.rank = 0}, {.rank = 1}, {.rank = 2}};
  FunctionNames names(metadata, symbols::DemangleStyle::kSimple);
  const auto tree_of = [](std::uint32_t session, Nanos total, Nanos in_f) {
    CallTree tree;
    tree.session = trace::SessionId{session};
    tree[CallTree::kRoot].statistics = {.calls = 1, .total = total};
    if (in_f == 0) return tree;
    tree[tree.append(CallTree::kRoot, FunctionId{1})].statistics = {.calls = 1, .total = in_f};
    return tree;
  };
  const CallTree trees[] = {tree_of(0, 10, 4), tree_of(1, 30, 5), tree_of(2, 20, 0),
                            tree_of(3, 30, 6)};

  const CallTree merged =
      merge_ranks(std::vector{trees, trees + 1, trees + 2, trees + 3}, metadata, names);

  const auto spread = [&](Index node) {
    return std::tuple(merged[node].ranks.min, merged[node].ranks.mean, merged[node].ranks.max);
  };
  EXPECT_EQ(spread(0), std::tuple(20, 30, 40));
  EXPECT_EQ(spread(1), std::tuple(0, 5, 9));
}

}  // namespace
}  // namespace mixtrace::analysis
