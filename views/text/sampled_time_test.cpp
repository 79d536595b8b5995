// What the sums show of a trace with samples.
#include <gmock/gmock.h>

#include "views/export/dump.h"
#include "views/testing/view_fixture.h"

namespace mixtrace::views {
namespace {

using analysis::Selection;
using filter::RuleOption;
using testing::EndsWith;
using testing::HasSubstr;

class SampledTime : public ViewTest {
 protected:
  SampledTime() {
    trace.tables.start.time_filter = 100;
    trace.tables.start.sample_timer = trace::SampleTimer::kPerf;
  }

  // Without the header.
  std::string csv(const std::string& fields, const Selection& selection = {}) {
    const std::string text =
        report({.selection = selection, .fields = fields, .format = TableFormat::kCsv});
    return text.substr(text.find('\n', 1) + 1);
  }

  void add_scheduler_events() {
    trace.function("linux:schedule").kind = trace::FunctionKind::kOffCpu;
  }

  // The kept calls are main and step. The worker has none.
  void record_steps() {
    trace.enter("main", 0).samples({"main", "~setup"}, 0, 1000).enter("step", 1100);
    trace.samples({"main", "step", "push", "~flux"}, 1100, 4100).cut();
    trace.samples({"main", "step", "push"}, 4100, 5100).samples({"main", "step"}, 5100, 6100);
    trace.leave(6100).leave(6200).thread(101).samples({"worker", "push"}, 0, 2000);
  }
};

TEST_F(SampledTime, MovesFromKeptCallsToTheFramesInsideThem) {
  record_steps();
  EXPECT_EQ(csv("+sampled"),
            "6200,200,1,0,main\n6000,3000,0,6000,push\n5000,1000,1,0,step\n3000,3000,0,3000,flux\n"
            "2000,0,0,2000,worker\n1000,1000,0,1000,setup\n");
  EXPECT_EQ(messages,
            "mixtrace: calls shorter than 100 ns were sampled (-t): counts are partial, and 85% of "
            "the time is an estimate from 40 samples; shares are good to about 14.7 points\n");
  EXPECT_THAT(graph({.fields = "+self"}), EndsWith(R"(
    8.200 us             : (1) app
    6.200 us    0.200 us :  +-(1) main
    1.000 us    1.000 us :  |  +-(0) setup
                         :  |  | 
    5.000 us    1.000 us :  |  +-(1) step
    4.000 us    1.000 us :  |    (0) push
    3.000 us    3.000 us :  |    (0) flux
                         :  | 
    2.000 us             :  +-(0) worker
    2.000 us    2.000 us :    (0) push

)"));
  EXPECT_EQ(run(dump_flame_graph, DumpConfig{.sample_time = 100}, trace),
            "\nmain 2\nmain;setup 10\nmain;step 10\nmain;step;push 10\nmain;step;push;flux 30\n"
            "worker;push 20\n");
  EXPECT_THAT(run(dump_graphviz, DumpConfig{}, trace),
              HasSubstr(R"("push" -> "flux" [xlabel = "0"])"));
  EXPECT_THAT(report({.format = TableFormat::kJson}), HasSubstr(R"("sampled_ns": 6000)"));
  EXPECT_THAT(report<kRanksTopic>({.format = TableFormat::kCsv}),
              HasSubstr("0,6000,6000,6000,0,0,1,push\n"));
  EXPECT_THAT(report<kTaskTopic>(), HasSubstr("2.000 us    2.000 us      101           0"));
}

TEST_F(SampledTime, IsLeftOutOnRequest) {
  record_steps();
  for (const Selection& selection : {Selection{.samples = false}, Selection{.min_duration = 100}}) {
    EXPECT_EQ(csv("total,self", selection), "6200,1200,main\n5000,5000,step\n");
    EXPECT_THAT(messages, HasSubstr("self times include those calls"));
  }
}

TEST_F(SampledTime, ObeysTheFilters) {
  record_steps();
  const auto under = [&](RuleOption::Kind kind, const char* pattern) {
    return csv("total,self", {.rules = {{kind, pattern}}, .tids = {100}});
  };
  EXPECT_EQ(under(RuleOption::kFilter, "push"), "4000,1000,push\n3000,3000,flux\n");
  EXPECT_EQ(under(RuleOption::kNotrace, "push|setup"), "6200,200,main\n5000,1000,step\n");
  EXPECT_EQ(under(RuleOption::kHide, "step|push|setup"), "6200,200,main\n3000,3000,flux\n");
  EXPECT_EQ(under(RuleOption::kCaller, "push"), "6200,1200,main\n5000,1000,step\n4000,4000,push\n");
  EXPECT_EQ(csv("total,self", {.max_depth = 1}), "6200,200,main\n2000,0,worker\n");
  const std::string focused = graph({.function = "flux"});
  EXPECT_THAT(focused, HasSubstr("hit 0, time   3.000 us\n   [0] main (0x551010)\n   [1] step"));
  EXPECT_THAT(focused, EndsWith("    3.000 us : (0) flux\n\n"));
}

TEST_F(SampledTime, ShrinksToFitTheCallThatHostsIt) {
  trace.enter("main", 0).enter("f", 1000);
  for (trace::Nanos time = 1010; time <= 1100; time += 10)
    trace.sample({"main", "f", "g"}, time, 50);
  trace.leave(1200).leave(2000);
  EXPECT_EQ(csv("total,self"), "2000,1800,main\n200,0,f\n200,200,g\n");
}

TEST_F(SampledTime, GrowsOnlyToTimeThatIsKnownToBeOnTheCpu) {
  trace.enter("main", 0).samples({"main", "f"}, 0, 800).leave(1000);
  trace.enter("sparse", 1000).samples({"sparse", "g"}, 1000, 1100).leave(2000);
  EXPECT_EQ(csv("self"), "200,main\n900,sparse\n800,f\n100,g\n");
  add_scheduler_events();
  EXPECT_EQ(csv("self"), "1000,f\n0,main\n800,sparse\n200,g\n");
}

TEST_F(SampledTime, OfARareFunctionStaysInItsCallerUnlessItIsAskedFor) {
  trace.enter("main", 0).samples({"main", "rare"}, 0, 400, 4);
  trace.samples({"main", "seldom", "often"}, 400, 500, 1).samples({"main", "often"}, 500, 900, 4);
  trace.leave(1000);
  EXPECT_EQ(csv("total,self"), "1000,500,main\n500,500,often\n100,0,seldom\n");
  EXPECT_EQ(csv("total,self", {.rules = {only("rare")}}), "400,400,rare\n");
}

TEST_F(SampledTime, InARecursionCountsOnce) {
  trace.enter("f", 0);
  for (trace::Nanos time = 100; time <= 800; time += 100) {
    trace.sample({"f", "f", "g", "f", "g"}, time, 100, 25);
  }
  trace.leave(1000);
  EXPECT_EQ(csv("total,self,sys"), "1000,200,200,f\n800,800,200,g\n");
  EXPECT_THAT(report<kRanksTopic>({.format = TableFormat::kCsv}), HasSubstr("0,800,800,800,"));
}

TEST_F(SampledTime, InTheKernelCountsForTheCodeThatCausedItAndItsCallers) {
  trace.enter("main", 0).samples({"main", "compute"}, 0, 1000);
  for (trace::Nanos time = 1100; time <= 1500; time += 100) {
    trace.sample({"main", "touch"}, time, 100, 80);
  }
  trace.sample({"main"}, 1600, 100, 10).leave(1600);
  EXPECT_EQ(csv("sys"), "410,main\n0,compute\n400,touch\n");
  EXPECT_THAT(graph({.fields = "sys"}), HasSubstr("    0.410 us : (1) app\n"));
  csv("sys", {.samples = false});
  EXPECT_THAT(messages, HasSubstr("time in the kernel is known only from samples"));
}

TEST_F(SampledTime, LeavesAveragesAndExtremesToKeptCalls) {
  trace.enter("main", 0).enter("f", 0).samples({"main", "f", "g"}, 0, 1500).leave(2000);
  trace.call("f", 2000, 3000).samples({"main", "f"}, 3100, 3600).leave(4000);
  EXPECT_EQ(csv("total,total-avg,total-min,total-max,self,self-avg,self-min,self-max,total-min-ts"),
            "4000,4000,4000,4000,500,500,500,500,0,main\n"
            "3500,1500,1000,2000,2000,750,500,1000,2000,f\n"
            "1500,0,0,0,1500,0,0,0,0,g\n");
}

TEST_F(SampledTime, ShortSleepsAreNoSelfTimeAndNoCalls) {
  add_scheduler_events();
  trace.enter("poll", 0).call("linux:schedule", 10, 90).cut().call("linux:schedule", 100, 180);
  trace.call("linux:schedule", 200, 500).leave(500);
  EXPECT_EQ(csv("+on-cpu"), "500,40,1,40,poll\n460,460,1,0,linux:schedule\n");
  EXPECT_EQ(csv("total,self", {.samples = false}), "500,40,poll\n300,300,linux:schedule\n");
}

}  // namespace
}  // namespace mixtrace::views
