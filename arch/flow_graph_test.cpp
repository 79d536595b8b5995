#include "arch/flow_graph.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <initializer_list>

namespace mixtrace::planner {
namespace {

using testing::IsEmpty;
using testing::UnorderedElementsAre;

constexpr std::uint32_t kNowhere = FlowGraph::kNowhere;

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
  EXPECT_THAT(graph.back_edges(), IsEmpty());
  EXPECT_TRUE(graph.is_certain(3));
  EXPECT_FALSE(graph.is_certain(1));
  EXPECT_EQ(graph.tripwire_before(2), 2U);
  EXPECT_EQ(graph.tripwire_before(3), kNowhere);
}

TEST(FlowGraph, APassOfALoopMaySkipAnArm) {
  const FlowGraph graph = graph_of({{1}, {2, 3}, {3}, {4, 1}, {}});
  ASSERT_EQ(graph.back_edges().size(), 1U);
  EXPECT_THAT(graph.on_every_pass(graph.back_edges()[0]), UnorderedElementsAre(1, 3));
}

TEST(FlowGraph, ATripwireLiesBeforeALoopAndNeverInIt) {
  const FlowGraph graph = graph_of({{1, 4}, {2}, {3}, {4, 2}, {}});
  EXPECT_EQ(graph.tripwire_before(3), 1U);
}

TEST(FlowGraph, ALoopWithTwoEntrancesPromisesNothing) {
  const FlowGraph graph = graph_of({{1, 2}, {2}, {3, 1}, {}});
  ASSERT_EQ(graph.back_edges().size(), 1U);
  EXPECT_THAT(graph.on_every_pass(graph.back_edges()[0]), IsEmpty());
  EXPECT_EQ(graph.tripwire_before(2), kNowhere);
}

}  // namespace
}  // namespace mixtrace::planner
