// How the walk places samples among the calls, and filters them.
#include <gtest/gtest.h>

#include <algorithm>
#include <string>
#include <vector>

#include "analysis/parallel_walk.h"
#include "analysis/task_report.h"
#include "analysis/testing/fake_trace.h"

namespace mixtrace::analysis {
namespace {

using filter::RuleOption;
using Lines = std::vector<std::string>;

// "15 main: f (g) !" is a sample at 15 in the kept call main. g is hidden, and so is the sample.
struct Lister : CallVisitor {
  bool needs_samples() const { return true; }
  void sample(const SampledStack& stack) {
    const auto name = [&](const Call& call) {
      const std::string& symbol = scope->function(call.function).symbol;
      return " " + (call.shown ? symbol : "(" + symbol + ")");
    };
    std::string line = std::to_string(stack.sample.time);
    line += (stack.is_outside_calls ? "" : name(stack.host)) + ":";
    for (const Call& frame : stack.frames) line += name(frame);
    lines.emplace_back(stack.sample.time, line + (stack.is_shown ? "" : " !"));
  }

  const Scope* scope;
  std::vector<std::pair<Nanos, std::string>> lines;
};

Lines list(const FakeTrace& trace, const Selection& selection = {}, unsigned workers = 1) {
  const Scope scope(trace, selection);
  std::vector<std::pair<Nanos, std::string>> all;
  for (const Lister& lister :
       walk_in_parallel(scope, workers, [&] { return Lister{.scope = &scope}; })) {
    all.insert(all.end(), lister.lines.begin(), lister.lines.end());
  }
  std::sort(all.begin(), all.end());
  Lines lines;
  for (const auto& [time, line] : all) lines.push_back(line);
  return lines;
}

TEST(SampleWalk, PutsEachSampleInTheInnermostKeptCallWhoeverWalksIt) {
  FakeTrace trace;
  trace.sample({"init"}, 5, 1).enter("main", 10).cut().sample({"~start", "main", "f"}, 15, 1);
  trace.enter("g", 20).cut().sample({"main", "~lib", "g", "g", "h"}, 20, 1);
  trace.sample({"main", "~g", "g"}, 30, 1).leave(40).cut().sample({"main"}, 45, 1).leave(50);
  trace.sample({"exit"}, 60, 1).thread(101).sample({"worker", "f"}, 70, 1);
  for (const unsigned workers : {1, 3}) {
    EXPECT_EQ(list(trace, {}, workers), (Lines{"5: init", "15 main: f", "20 g: g h",
                                               "30 g:", "45 main:", "60: exit", "70: worker f"}));
  }
}

TEST(SampleWalk, PassesOverCallsThatTheStackLacks) {
  FakeTrace trace;
  trace.enter("main", 0).enter("f", 10).enter("g", 20).sample({"main", "g", "h"}, 21, 1);
  trace.sample({"main", "f", "other"}, 22, 1).sample({"deep"}, 23, 1);
  EXPECT_EQ(list(trace), (Lines{"21 g: h", "22 f: other", "23 g: deep"}));
}

TEST(SampleWalk, FiltersFramesLikeCalls) {
  FakeTrace trace;
  trace.enter("main", 0).sample({"main", "a", "lib", "b"}, 5, 1).leave(10).library({"lib"});
  trace.function("main").size = trace.function("b").size = 100;
  const auto under = [&](RuleOption::Kind kind, const char* pattern) {
    return list(trace, {.rules = {{kind, pattern}}}).at(0);
  };
  EXPECT_EQ(under(RuleOption::kFilter, "lib"), "5 (main): (a) lib b");
  EXPECT_EQ(under(RuleOption::kNotrace, "lib"), "5 main: a (lib) (b) !");
  EXPECT_EQ(under(RuleOption::kHide, "a"), "5 main: (a) lib b");
  EXPECT_EQ(under(RuleOption::kCaller, "a"), "5 main: a");
  EXPECT_EQ(under(RuleOption::kTrigger, "a@time=1ms"), "5 main:");
  EXPECT_EQ(list(trace, {.max_depth = 2}), Lines{"5 main: a (lib) (b) !"});
  EXPECT_EQ(list(trace, {.library_calls = false}), Lines{"5 main: a (lib) b"});
  EXPECT_EQ(list(trace, {.min_size = 50}), Lines{"5 main: b"});
  EXPECT_EQ(list(trace, {.starts_tracing = false}), Lines{"5 main: !"});
  EXPECT_EQ(list(trace, {.tids = {101}}), Lines{});
}

TEST(SampleWalk, OnlyATimeFilterOfTheReadingCommandLeavesSamplesOut) {
  FakeTrace trace;
  trace.enter("main", 0).sample({"main", "f"}, 5, 1).leave(10);
  trace.tables.start.time_filter = 3;
  EXPECT_EQ(list(trace, {.min_duration = 3, .min_duration_is_saved = true}), Lines{"5 main: f"});
  EXPECT_EQ(list(trace, {.min_duration = 3}), Lines{});
  EXPECT_EQ(list(trace, {.min_cpu_time = 3}), Lines{});
  EXPECT_EQ(list(trace, {.samples = false}), Lines{});
}

TEST(SampleWalk, ARangeHasItsSamplesEvenWithoutEvents) {
  FakeTrace trace;
  trace.enter("main", 0).samples({"main", "f"}, 0, 100).call("g", 101, 105).leave(200);
  EXPECT_EQ(list(trace, {.range = TimeRange{TimeBound{25}, TimeBound{40}}}),
            (Lines{"30 main: f", "40 main: f"}));
  EXPECT_EQ(list(trace, {.range = TimeRange{TimeBound{95}, TimeBound{150}}}), Lines{"100 main: f"});
}

TEST(SampleWalk, ATaskHasItsSampledTimeAndNotItsShortSleeps) {
  FakeTrace trace;
  trace.enter("main", 0).call("linux:schedule", 10, 40).samples({"main", "f"}, 50, 100).leave(100);
  trace.thread(101).samples({"worker"}, 0, 70);
  trace.function("linux:schedule").kind = trace::FunctionKind::kOffCpu;
  trace.tables.start.time_filter = 50;
  const Scope scope(trace, {});
  const std::vector<TaskRow> rows = report_tasks(scope, 1);
  EXPECT_EQ(std::tuple(rows[0].calls, rows[0].in_calls, rows[0].off_cpu), std::tuple(1, 100, 30));
  EXPECT_EQ(std::tuple(rows[1].calls, rows[1].in_calls, rows[1].sampled), std::tuple(0, 70, 70));
}

}  // namespace
}  // namespace mixtrace::analysis
