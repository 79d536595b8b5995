#include "arch/flow_graph.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <initializer_list>

namespace mixtrace::planner {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

constexpr std::uint32_t kNowhere = FlowGraph::kNowhere;

FlowGraph::Node call(std::uint32_t next) { return {.next = next, .is_call = true}; }

// A node without successors returns. Each but the entry could take a tripwire.
FlowGraph graph_of(std::initializer_list<FlowGraph::Node> nodes) {
  FlowGraph graph;
  bool is_entry = true;
  for (FlowGraph::Node node : nodes) {
    node.leaves = node.next == kNowhere;
    node.takes_tripwire = !is_entry;
    is_entry = false;
    graph.add(node);
  }
  graph.analyse();
  return graph;
}

TEST(FlowGraph, OnlyWhatBothArmsPassIsCertain) {
  const FlowGraph graph = graph_of({{1, 2}, {3}, {3}, {}});
  EXPECT_THAT(graph.loops_without_calls(), IsEmpty());
  EXPECT_TRUE(graph.is_certain(3));
  EXPECT_FALSE(graph.is_certain(1));
  EXPECT_EQ(graph.tripwire_before(2), 2U);
  EXPECT_EQ(graph.tripwire_before(3), kNowhere);
}

TEST(FlowGraph, APassOfALoopMaySkipItsCall) {
  const FlowGraph graph = graph_of({{1}, {2, 3}, call(3), {4, 1}, {}});
  EXPECT_THAT(graph.loops_without_calls(), ElementsAre(3));
}

TEST(FlowGraph, EachPassMakesOneCallOrAnother) {
  const FlowGraph graph = graph_of({{1}, {2, 3}, call(4), call(4), {5, 1}, call(6), {}});
  EXPECT_THAT(graph.loops_without_calls(), IsEmpty());
  ASSERT_EQ(graph.loop_calls().size(), 2U);
  for (const FlowGraph::LoopCall& one : graph.loop_calls()) EXPECT_EQ(one.successors, 0b11U);
}

TEST(FlowGraph, LoopsInARowAreKeptApart) {
  const FlowGraph graph = graph_of({{1}, call(2), {3, 1}, call(4), {5, 3}, {}});
  ASSERT_EQ(graph.loop_calls().size(), 2U);
  EXPECT_NE(graph.loop_calls()[0].loop, graph.loop_calls()[1].loop);
}

TEST(FlowGraph, ATripwireLiesBeforeALoopAndNeverInIt) {
  const FlowGraph graph = graph_of({{1, 4}, {2}, {3}, {4, 2}, {}});
  EXPECT_EQ(graph.tripwire_before(3), 1U);
}

TEST(FlowGraph, ASecondEntranceToALoopBypassesATripwire) {
  // 1 leads to 2, and so does 4, which is found later, by way of 3.
  const FlowGraph graph = graph_of({{1, 4}, {2}, {3}, {5, 2}, {3}, {}});
  EXPECT_THAT(graph.loops_without_calls(), ElementsAre(3));
  EXPECT_EQ(graph.tripwire_before(2), kNowhere);
}

TEST(FlowGraph, TheCasesOfASwitchAreBranches) {
  FlowGraph graph;
  for (const FlowGraph::Node node : {FlowGraph::Node{1}, {}, {.leaves = true}, {1}})
    graph.add(node);
  graph.add_case(1, 2);
  graph.add_case(1, 3);
  graph.analyse();
  EXPECT_TRUE(graph.is_certain(2));
  EXPECT_THAT(graph.loops_without_calls(), ElementsAre(3));
}

}  // namespace
}  // namespace mixtrace::planner
