#include <fcntl.h>
#include <unistd.h>

#include <csignal>

#include "views/common/format.h"
#include "views/testing/view_fixture.h"

namespace mixtrace::views {
namespace {

class Replay : public ViewTest {
 protected:
  std::string calls(const analysis::Selection& selection = {}) {
    return replay({.selection = selection, .fields = "none"});
  }
};

TEST(Durations, AreTruncatedAndStayInSecondsPastAMinute) {
  EXPECT_EQ(duration_text(0, false), "          ");
  EXPECT_EQ(duration_text(70, false), "  0.070 us");
  EXPECT_EQ(duration_text(999'999, false), "999.999 us");
  EXPECT_EQ(duration_text(2'158'921, false), "  2.158 ms");
  EXPECT_EQ(duration_text(90'000'000'000, false), " 90.000  s");
  EXPECT_EQ(duration_text(3'600'000'000'000, false), "3600.000  s");
  EXPECT_EQ(duration_text(1'000'000'000, true), "  1.000 \033[33m s\033[0m");
  EXPECT_EQ(duration_text(UINT64_MAX, true), "18446744073.709 \033[91m s\033[0m");
}

TEST_F(Replay, NestsCallsAndMergesLeaves) {
  record_tree();
  EXPECT_EQ(replay({.selection = {.max_depth = 3}, .srcline = true}), R"(
# DURATION     TID      FUNCTION [SOURCE]
            [    100] | main() {
            [    100] |   load() { /* tree.c:7 */
   0.300 us [    100] |     atoi();
   0.140 us [    100] |     leaf();
   0.700 us [    100] |   } /* load */
            [    100] |   work() {
   2.000 ms [    100] |     nap();
   0.240 us [    100] |     leaf();
   0.450 us [    100] |     fact();
   2.003 ms [    100] |   } /* work */
   2.005 ms [    100] | } /* main */
)");
  EXPECT_EQ(messages, "");
}

TEST_F(Replay, FiltersCombine) {
  record_tree();
  EXPECT_EQ(calls({.rules = {only("work"), without("fact")}}),
            "\nwork() {\n  nap();\n  leaf();\n} /* work */\n");
  EXPECT_EQ(calls({.rules = {only("fact"), without("work")}}), "\n");
  EXPECT_EQ(calls({.rules = {only("^l")}, .library_calls = false}),
            "\nload() {\n  leaf();\n} /* load */\nleaf();\n");
  EXPECT_EQ(calls({.min_duration = 2'000'000}),
            "\nmain() {\n  work() {\n    nap();\n  } /* work */\n} /* main */\n");
}

TEST_F(Replay, AFilterThatMatchesNothingWarnsWithTheRemedy) {
  trace.call("main", 1, 2);
  EXPECT_EQ(calls({.rules = {only("nosuch")}, .tids = {100, 7}}), "\nmain();\n");
  EXPECT_EQ(messages,
            "WARN: failed to set filter or trigger: nosuch; this -F has no effect, as it matches "
            "no function in the trace; "
            "`mixtrace report` shows their names\n"
            "WARN: --tid 7 matches no thread in the trace; `mixtrace info --task` lists them\n");
}

TEST_F(Replay, FieldsComeInAFixedOrderAndAddressesFollowTheMapping) {
  trace.call("f", 1'000'000'000, 1'000'000'500).call("f", 1'000'002'000, 1'000'002'100);
  trace.tables.sessions[0].mappings.push_back({.bias = 0x7f0000, .since = 1'000'001'000});
  EXPECT_EQ(replay({.fields = "module,task,elapsed,delta,time,addr"}), R"(
#   ADDRESS        TIMESTAMP      TIMEDELTA   ELAPSED        TASK NAME      MODULE NAME   FUNCTION
       551010        1.000000000                                   app              app | f();
       7f1010        1.000002000   2.000 us   2.000 us             app              app | f();
)");
  EXPECT_EQ(replay({.fields = "+Addr"}), replay({.fields = "addr, tid, duration"}));
  EXPECT_THROW(validate(ReplayConfig{.fields = "tid,bogus"}), Error);
}

TEST_F(Replay, AnotherTasksRowPreventsALeaf) {
  trace.call("join", 10, 50).thread(101).call("work", 20, 30);
  EXPECT_EQ(
      replay({.fields = "tid", .column_view = true, .column_offset = 2, .task_newline = true}),
      "\n#   TID      FUNCTION\n"
      " [    100] | join() {\n"
      "           | \n"
      " [    101] |     work();\n"
      "           | \n"
      " [    100] | } /* join */\n");
  EXPECT_EQ(calls({.tids = {100}}), "\njoin();\n");
}

TEST_F(Replay, WithoutMergingOrCommentsOrIndentation) {
  trace.enter("nap", 10).call("linux:schedule", 20, 30).leave(40);
  trace.function("linux:schedule").kind = trace::FunctionKind::kOffCpu;
  EXPECT_EQ(calls(), "\nnap() {\n  /* linux:schedule */\n} /* nap */\n");
  EXPECT_EQ(replay({.fields = "none", .merge_leaves = false, .comments = false}),
            "\nnap() {\n  /* linux:sched-out */\n  /* linux:sched-in */\n}\n");
  EXPECT_EQ(replay({.flat = true}), R"(

[0] ==> 100/0: ip (nap), time (10)
[1] !!! 100: linux:sched-out time (20)
[2] !!! 100: linux:sched-in time (30)
[3] <== 100/0: ip (nap), time (40:30)
)");
}

TEST_F(Replay, NamesAreDemangledAsRecordedUnlessAskedAndStayText) {
  trace.call("_Z1fi", 1, 2).call("_ZN1AclEv", 3, 4).call("a\033[2J\nb", 5, 6);
  const std::string simple = "\nf();\nA::operator()();\na\\x1b[2J\\x0ab();\n";
  EXPECT_EQ(calls(), simple);
  trace.tables.start.demangle = "full";
  EXPECT_EQ(calls(), "\nf(int);\nA::operator()();\na\\x1b[2J\\x0ab();\n");
  EXPECT_EQ(calls({.demangle = symbols::DemangleStyle::kSimple}), simple);
}

TEST_F(Replay, ColoursUnitsAndComments) {
  colour = true;
  trace.enter("main", 0).call("f", 1, 2).leave(2'000'000);
  EXPECT_EQ(replay({.fields = "duration"}),
            "\n# DURATION    FUNCTION\n"
            "            | main() {\n"
            "   0.001 us |   f();\n"
            "   2.000 \033[32mms\033[0m | }\033[90m /* main */\033[0m\n");
}

TEST_F(Replay, AChildStartsWithItsReturnFromForkAndExecIsNeverClosed) {
  record_fork_and_exec();
  EXPECT_EQ(replay(), R"(
# DURATION     TID      FUNCTION
            [    100] | main() {
   0.100 us [    100] |   setup();
   1.000 us [    100] |   fork();
            [    101] |   } /* fork */
   0.500 us [    101] |   work();
            [    101] |   execl() {
            [    101] | start() {
            [    101] |   exit() {
   8.000 us [    100] | } /* main */

uftrace stopped tracing with remaining functions
================================================
task: 101
[1] exit
[0] start

)");
}

TEST_F(Replay, CallsLeftByLongjmpAreNeverClosed) {
  trace.enter("main", 0).call("_setjmp", 10, 20).enter("mid", 30).enter("longjmp", 40);
  trace.leave(50, Kind::kAbandonedExit).leave(50, Kind::kAbandonedExit);
  trace.instant(Kind::kLanding, "_setjmp", 50).leave(100);
  EXPECT_EQ(calls(), R"(
main() {
  _setjmp();
  mid() {
    longjmp() {
  } /* _setjmp */
} /* main */
)");
  EXPECT_EQ(calls({.min_duration = 60}), "\nmain();\n");
}

TEST_F(Replay, AnEstimatedStartIsMarkedAtItsEntry) {
  trace.enter_estimated("outer", 10).cut().enter_estimated("leaf", 20).leave(30);
  trace.call("leaf", 40, 50).leave(60);
  EXPECT_EQ(calls(), R"(
outer() { /* estimated start */
  leaf(); /* estimated start */
  leaf();
} /* outer */
)");
  const std::string note =
      "mixtrace: the start time is an estimate for 2 calls shown, of functions too hot to stay "
      "hooked; record with --no-prune to measure it\n";
  EXPECT_EQ(messages, note);
  report();
  EXPECT_EQ(messages, note);
  graph();
  EXPECT_EQ(messages, note);
}

TEST_F(Replay, ResumedAndEstimatedCallsAreMarked) {
  trace.enter("fiber", 10, Kind::kResumedEntry).leave(20, Kind::kEstimatedExit);
  EXPECT_EQ(calls(), "\nfiber() { /* resumed */\n} /* fiber */\n");
  EXPECT_EQ(messages, "mixtrace: the exit time is an estimate for 1 call shown\n");
}

TEST_F(Replay, CallsThatNeverEndedSurviveATimeFilter) {
  trace.enter("main", 0).call("quick", 1, 2).enter("crash", 3);
  EXPECT_EQ(calls({.min_duration = 1000}), R"(
main() {
  crash() {

uftrace stopped tracing with remaining functions
================================================
task: 100
[1] crash
[0] main

)");
}

TEST_F(Replay, GapsAreMarkedAndTheCallersShownAgain) {
  trace.enter("main", 0).call("overwritten", 1, 2).drop().call("first", 10, 11).cut();
  trace.call("damaged", 20, 21).damage().call("last", 30, 31).lose(12, 32).leave(40);
  trace.gap_notes = {"a chunk is damaged"};
  EXPECT_EQ(calls(), R"(
/* LOST some records!! */
main() { /* entered earlier */
  first();
/* LOST 2 records!! */
main() { /* entered earlier */
  last();
  /* LOST 12 records!! */
} /* main */
)");
  EXPECT_EQ(messages, "WARN: a chunk is damaged\n");
}

TEST_F(Replay, StopsQuietlyWhenNobodyReadsButNotWhenTheDiskIsFull) {
  for (trace::Nanos time = 0; time < 20'000; time++) trace.call("f", time, time).cut();
  int ends[2];
  ASSERT_EQ(::pipe(ends), 0);
  ::close(ends[0]);
  const UniqueFd pipe(ends[1]);
  const auto previous = std::signal(SIGPIPE, SIG_IGN);
  Output unread(pipe.get(), {});
  views::replay(trace, {}, unread);
  std::signal(SIGPIPE, previous);
  EXPECT_TRUE(unread.closed());
  EXPECT_LT(trace.chunks_read(), 10'000);

  const UniqueFd device(::open("/dev/full", O_WRONLY));
  Output full(device.get(), {});
  EXPECT_THROW(views::replay(trace, {}, full), Error);
}

}  // namespace
}  // namespace mixtrace::views
