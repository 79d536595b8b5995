// report, graph and info.
#include <gmock/gmock.h>

#include <algorithm>
#include <csignal>

#include "views/testing/view_fixture.h"

namespace mixtrace::views {
namespace {

using testing::EndsWith;
using testing::HasSubstr;

class Report : public ViewTest {
 protected:
  std::string csv(const std::string& fields, const analysis::Selection& selection = {}) {
    return report({.selection = selection, .fields = fields, .format = TableFormat::kCsv});
  }
  std::string order(const std::vector<std::string>& keys, bool avg_self = false) {
    std::string names;
    const std::string rows =
        report({.sort_keys = keys, .avg_self = avg_self, .format = TableFormat::kCsv});
    for (std::size_t end = rows.find("n\n") + 1; (end = rows.find('\n', end + 1)) != rows.npos;) {
      const std::size_t start = rows.rfind(',', end) + 1;
      names += rows.substr(start, end - start) + " ";
    }
    return names;
  }
};
using Graph = ViewTest;
using Info = ViewTest;

TEST_F(Report, RecursionAddsToTheTotalOnce) {
  record_tree();
  EXPECT_EQ(report({.srcline = true}), R"(
  Total time   Self time       Calls  Function [Source]
  ==========  ==========  ==========  ====================
    2.005 ms    1.300 us           1  main
    2.003 ms    2.310 us           1  work
    2.000 ms    2.000 ms           1  nap
    0.700 us    0.260 us           1  load [tree.c:7]
    0.450 us    0.450 us           3  fact
    0.380 us    0.380 us           2  leaf
    0.300 us    0.300 us           1  atoi
)");
  EXPECT_EQ(messages, "");
  EXPECT_EQ(report({.selection = {.rules = {only("fact")}}, .avg_total = true}), R"(
   Total avg   Total min   Total max  Total stdv  Function
  ==========  ==========  ==========  ==========  ====================
    0.270 us    0.070 us    0.450 us      33.31%  fact
)");
}

TEST_F(Report, HasTheRarerFields) {
  record_tree();
  EXPECT_EQ(report({.selection = {.rules = {only("leaf")}},
                    .fields = "cpu-list,cpu-mask,cpu-count,self-max-ts,total_min_ts,size"}),
            R"(
        Size        Total min ts         Self max ts  CPU Count  CPU MASK  CPU LIST  Function
  ==========  ==================  ==================  =========  ========  ========  ====================
           4         0.000001600         0.002003000      0      00000000            leaf
)");
}

TEST_F(Report, SortsByAnyKeysAndThenByName) {
  record_tree();
  EXPECT_EQ(order({"call"}), "fact leaf atoi load main nap work ");
  EXPECT_EQ(order({"call,self"}), "fact leaf nap work main atoi load ");
  EXPECT_EQ(order({"call", "self"}), order({"call,self"}));
  EXPECT_EQ(order({"func"}), "atoi fact leaf load main nap work ");
  EXPECT_EQ(order({"total_min"}), "main work nap load atoi leaf fact ");
  EXPECT_EQ(order({}, /*avg_self=*/true), "nap work main atoi load leaf fact ");
  EXPECT_EQ(order({"stdv"}, /*avg_self=*/true), "fact leaf atoi load main nap work ");
}

TEST_F(Report, RefusesBadOptions) {
  EXPECT_THROW(validate(kFunctionsTopic, {.sort_keys = {"bogus"}}), SortKeyError);
  EXPECT_THROW(validate(kTaskTopic, {.sort_keys = {"call"}}), SortKeyError);
  EXPECT_THROW(validate(kFunctionsTopic, {.fields = "bogus"}), Error);
  EXPECT_THROW(validate(kFunctionsTopic, {.avg_total = true, .avg_self = true}), Error);
}

TEST_F(Report, OnlyATimeFilterMovesTimeIntoTheCallerAndItSaysSo) {
  trace.enter("main", 0).call("quick", 10, 20).call("slow", 100, 2100).leave(3000);
  EXPECT_EQ(csv("self", {.max_depth = 1}), "\n#Self time,Function\n990,main\n");
  EXPECT_EQ(csv("self", {.rules = {without("slow|quick")}}), "\n#Self time,Function\n990,main\n");
  EXPECT_EQ(csv("self", {.min_duration = 1500}), "\n#Self time,Function\n1000,main\n2000,slow\n");
  EXPECT_EQ(messages,
            "mixtrace: calls shorter than 1.5 us were left out (-t): counts are partial, and self "
            "times include those calls\n");
  trace.tables.start.time_filter = 1'000'000;
  graph();
  EXPECT_THAT(messages, HasSubstr("calls shorter than 1 ms were not recorded"));
}

TEST_F(Report, OverloadsShareARow) {
  trace.call("_Z1fi", 0, 10).call("_Z1fd", 10, 40);
  EXPECT_EQ(csv("total,call"), "\n#Total time,Calls,Function\n40,2,f\n");
  EXPECT_THAT(graph(), EndsWith("    0.040 us : (1) app\n    0.040 us : (2) f\n\n"));
}

TEST_F(Report, TimeInsideANamesakeIsInTheTotalOnce) {
  trace.enter("_Z1fv", 0).enter("g", 10).call("_Z1fd", 20, 80).leave(90).leave(100);
  trace.call("_Z1fd", 100, 105);
  EXPECT_EQ(csv("total,call"), "\n#Total time,Calls,Function\n105,3,f\n80,1,g\n");
}

TEST_F(Report, CsvIsQuotedAndNeverAFormula) {
  trace.call("f<a, \"b\">", 0, 4).call("=cmd()", 4, 7).call(" @x,y", 7, 9).call("a;=b\n", 9, 10);
  EXPECT_EQ(csv("total"), R"csv(
#Total time,Function
4,"f<a, ""b"">"
3,'=cmd()
2,"' @x,y"
1,"a;=b\x0a"
)csv");
}

TEST_F(Report, CallsMadeBeforeAForkCountOnce) {
  record_fork_and_exec();
  EXPECT_EQ(csv("total,self,call"), R"(
#Total time,Self time,Calls,Function
8500,6900,1,main
1000,1000,2,fork
1000,500,1,start
500,500,1,exit
500,500,1,work
100,100,1,setup
)");
}

TEST_F(Report, ACallCountsAgainInAChildThatReturnsFromIt) {
  trace.library({"fork"}).enter("main", 0).enter("spawn", 10).call("fork", 20, 30).leave(40);
  trace.leave(50).child(101).enter("main", 60, Kind::kInheritedEntry);
  trace.enter("spawn", 60, Kind::kInheritedEntry).enter("fork", 60, Kind::kInheritedEntry);
  trace.leave(60).leave(70).runs_until(80);
  EXPECT_EQ(csv("total,call"), "\n#Total time,Calls,Function\n70,1,main\n40,2,spawn\n10,2,fork\n");
}

TEST_F(Report, AResumedCallAddsTimeButNoCall) {
  trace.enter("fiber", 0).leave(10, Kind::kAbandonedExit);
  trace.enter("fiber", 50, Kind::kResumedEntry).leave(80, Kind::kEstimatedExit);
  EXPECT_EQ(csv("total,call"), "\n#Total time,Calls,Function\n40,1,fiber\n");
  EXPECT_EQ(messages, "mixtrace: the exit time is an estimate for 1 call shown\n");
}

TEST_F(Report, TimeInAGapIsNobodys) {
  trace.enter("main", 0).call("f", 10, 20).cut().call("f", 30, 900).damage();
  trace.call("f", 1000, 1010).leave(1020);
  EXPECT_EQ(csv("total,self,call"),
            "\n#Total time,Self time,Calls,Function\n40,20,1,main\n20,20,2,f\n");
}

TEST_F(Report, ByTask) {
  trace.enter("main", 0).call("linux:schedule", 100, 700).leave(1000).thread(101).call("f", 0, 500);
  trace.function("linux:schedule").kind = trace::FunctionKind::kOffCpu;
  EXPECT_EQ(report<kTaskTopic>({.sort_keys = {"self"}}),
            "\n  Total time   Self time      TID   Num funcs  Task name\n"
            "  ==========  ==========  =======  ==========  ====================\n"
            "    0.500 us    0.500 us      101           1  worker          \n"
            "    1.000 us    0.400 us      100           2  app             \n");
  for (const analysis::Selection& hides_sleep :
       {analysis::Selection{.max_depth = 1}, analysis::Selection{.scheduler_events = false}}) {
    EXPECT_THAT(report<kTaskTopic>({.selection = hides_sleep}),
                HasSubstr("    1.000 us    0.400 us      100           1  app"));
  }
}

TEST_F(Graph, DrawsLinesOnlyForAncestorsWithSeveralChildren) {
  record_tree();
  EXPECT_EQ(graph({.selection = {.rules = {without("nap")}}, .fields = "+self", .srcline = true}),
            "\n# Function Call Graph for 'app' (session: aaaaaaaaaaaaaaaa)\n"
            "========== FUNCTION CALL GRAPH ==========\n"
            "# TOTAL TIME   SELF TIME   FUNCTION [SOURCE]\n"
            "    2.005 ms             : (1) app\n"
            "    2.005 ms    1.300 us : (1) main\n"
            "    0.700 us    0.260 us :  +-(1) load [tree.c:7]\n"
            "    0.300 us    0.300 us :  |  +-(1) atoi\n"
            "                         :  |  | \n"
            "    0.140 us    0.140 us :  |  +-(1) leaf\n"
            "                         :  | \n"
            "    2.003 ms    2.310 us :  +-(1) work\n"
            "    0.240 us    0.240 us :     +-(1) leaf\n"
            "                         :     | \n"
            "    0.450 us    0.160 us :     +-(1) fact\n"
            "    0.290 us    0.220 us :       (1) fact\n"
            "    0.070 us    0.070 us :       (1) fact\n\n");
}

TEST_F(Graph, OfAFunctionListsItsTrueCallersLatestFirst) {
  record_tree();
  EXPECT_EQ(graph({.selection = {.max_depth = 1}, .function = "leaf", .fields = "all"}), R"(
# Function Call Graph for 'leaf' (session: aaaaaaaaaaaaaaaa)
=============== BACKTRACE ===============
 backtrace #0: hit 1, time   0.240 us
   [0] main (0x551010)
   [1] work (0x551050)
   [2] leaf (0x551040)

 backtrace #1: hit 1, time   0.140 us
   [0] main (0x551010)
   [1] load (0x551020)
   [2] leaf (0x551040)

========== FUNCTION CALL GRAPH ==========
# TOTAL TIME   SELF TIME     ADDRESS     TOTAL AVG   TOTAL MAX   TOTAL MIN    SELF AVG    SELF MAX    SELF MIN   FUNCTION
    0.380 us    0.380 us        551040    0.190 us    0.240 us    0.140 us    0.190 us    0.240 us    0.140 us : (2) leaf

)");
  EXPECT_THAT(graph({.selection = {.max_depth = 2}, .function = "work", .fields = "none"}),
              EndsWith("=\n(1) work\n +-(1) nap\n | \n +-(1) leaf\n | \n +-(1) fact\n\n"));
  EXPECT_EQ(graph({.function = "nosuch"}), "\nuftrace: cannot find graph for 'nosuch'\n");
}

TEST_F(Graph, AChildsCallsHangUnderTheInheritedPathAndTheLatestSessionComesFirst) {
  record_fork_and_exec();
  EXPECT_EQ(graph({.fields = "none"}),
            "\n# Function Call Graph for 'next' (session: bbbbbbbbbbbbbbbb)\n"
            "========== FUNCTION CALL GRAPH ==========\n"
            "(1) next\n(1) start\n(1) exit\n\n"
            "# Function Call Graph for 'app' (session: aaaaaaaaaaaaaaaa)\n"
            "========== FUNCTION CALL GRAPH ==========\n"
            "(1) app\n(1) main\n"
            " +-(1) setup\n | \n +-(1) fork\n | \n +-(1) work\n | \n +-(1) execl\n\n");
}

TEST_F(Graph, TheDeepestTreeNeedsNoRecursion) {
  constexpr std::size_t kDepth = protocol::kLargestMaxDepth;
  for (trace::Nanos time = 0; time < kDepth; time++) trace.enter("f", time);
  trace.cut();
  while (trace.depth() > 0) trace.leave(kDepth);
  const std::string text = graph({.function = "f"});
  EXPECT_EQ(std::count(text.begin(), text.end(), '\n'), kDepth + 9);
  EXPECT_THAT(report(), EndsWith("   65.535 us   65.535 us       65535  f\n"));
}

TEST_F(Graph, ByTask) {
  trace.call("f", 0, 900).child(101).call("f", 100, 800).thread(102, 101).call("f", 200, 300);
  trace.child(103, 101).call("f", 300, 500).thread(104).call("f", 400, 700);
  EXPECT_EQ(graph({.fields = "total,tid", .by_task = true}),
            "\n========== TASK GRAPH ==========\n"
            "# TOTAL TIME     TID      TASK NAME\n"
            "    0.900 us  [    100] : app\n"
            "                        :  |    \n"
            "    0.700 us  [    101] :  +----child\n"
            "    0.100 us  [    102] :  |     +-worker\n"
            "                        :  |     |    \n"
            "    0.200 us  [    103] :  |     +----child\n"
            "                        :  | \n"
            "    0.300 us  [    104] :  +-worker\n\n");
  EXPECT_EQ(graph({.selection = {.min_duration = 800}, .fields = "none", .by_task = true}),
            "\n========== TASK GRAPH ==========\napp\n\n");
}

TEST_F(Info, SaysWhatTheTraceLacks) {
  trace.tables.start = {.command_line = "mixtrace record ./app \033[2J",
                        .time_filter = 1'000'000,
                        .estimated_returns = true};
  trace.tables.crash_reports = {"SIGSEGV at 0x0\n  #0 main\n"};
  trace.tables.user_note = "second try";
  trace.gap_notes = {"the last second is missing"};
  EXPECT_EQ(info(), R"(
# system information
# ==================
# cmdline             : mixtrace record ./app \x1b[2J
#
# process information
# ===================
# number of tasks     : 1
# task list           : 100(app)
# time filter         : 1 ms
# estimated returns   : true
# exit status         : unknown: the recording was cut short, or is still going on
# gap                 : the last second is missing
#
# crash report
# ============
SIGSEGV at 0x0
  #0 main
#
# extra note information
# ======================
second try

)");
  EXPECT_EQ(messages, "WARN: the last second is missing\n");
}

TEST_F(Info, WordsTheExitStatus) {
  trace.tables.end = {.wait_status = 7 << 8};
  EXPECT_THAT(info(), HasSubstr(": exited with code: 7\n"));
  trace.tables.end = {.wait_status = SIGKILL};
  EXPECT_THAT(info(), HasSubstr(": terminated by signal: 9 (Killed)\n"));
}

TEST_F(Info, ATaskKeepsItsRowAcrossExec) {
  record_fork_and_exec();
  trace.thread(102, 101).call("f", 7600, 7700);
  EXPECT_EQ(info({.by_task = true}), R"(
#         TIMESTAMP       FLAGS     TID     TASK              DATA SIZE
             0.000001000  FS     [    100]  app                   1.500 MB
             0.000004000  FS     [    101]  next                  3.000 MB
             0.000007600         [    102]  worker                1.500 MB
)");
}

}  // namespace
}  // namespace mixtrace::views
