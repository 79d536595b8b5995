// The walk is parallel, chunked and streaming. Here it must agree with a model that is none of
// these.
#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <random>
#include <span>
#include <string>
#include <tuple>
#include <vector>

#include "analysis/call_tree.h"
#include "analysis/function_report.h"
#include "analysis/heavy_paths.h"
#include "analysis/paged_replay.h"
#include "analysis/parallel_walk.h"
#include "analysis/task_report.h"
#include "analysis/testing/fake_trace.h"
#include "analysis/timeline.h"

namespace mixtrace::analysis {
namespace {

using Kind = trace::EventKind;

constexpr unsigned kSeeds = 150;
constexpr unsigned kWorkerCounts[] = {1, 2, 5};
const std::vector<std::string> kNames = {"a", "b", "c", "d", "e", "lib"};

class Dice {
 public:
  explicit Dice(unsigned seed) : engine_(seed) {}
  std::uint32_t below(std::uint32_t limit) { return engine_() % limit; }
  bool one_in(std::uint32_t odds) { return below(odds) == 0; }
  const std::string& name() { return kNames[below(kNames.size())]; }

 private:
  std::mt19937 engine_;
};

// A call as the model has it: whole, with its callees.
struct ModelCall {
  std::string name;
  Nanos entered = 0;
  Nanos left = 0;
  bool resumed = false;
  bool estimated = false;
  bool is_start_estimated = false;
  bool unfinished = true;
  std::vector<ModelCall> callees;
};

// It may weigh more than the time that has passed, and may lack a frame.
void add_sample(Dice& dice, const std::vector<ModelCall*>& open, Nanos now, FakeTrace& trace) {
  std::vector<std::string> frames;
  for (const ModelCall* call : std::span(open).subspan(1)) {
    if (!dice.one_in(20)) frames.push_back(call->name);
  }
  for (std::uint32_t left = dice.below(3); left > 0; left--) frames.push_back(dice.name());
  trace.sample(frames, now, 1 + dice.below(8), dice.below(2));
}

// Returns a stand-in caller for each stream. Time often stands still, to test the order of ties.
std::vector<ModelCall> generate(Dice& dice, FakeTrace& trace, bool with_oddities,
                                bool with_samples = false) {
  for (const std::string& name : kNames) trace.function(name);
  trace.library({"lib"});
  const std::uint32_t chunk_size = 1 + dice.below(dice.one_in(2) ? 4 : 60);
  std::vector<ModelCall> roots(1 + dice.below(3));
  for (ModelCall& root : roots) {
    const auto id = static_cast<std::int32_t>(100 + (&root - roots.data()));
    if (id > 100) with_oddities&& dice.one_in(2) ? trace.child(id) : trace.thread(id);
    std::vector<ModelCall*> open{&root};
    Nanos now = dice.below(50);
    for (std::uint32_t left = dice.below(250); left > 0; left--) {
      now += dice.below(4);
      if (open.size() == 1 || dice.below(12) >= open.size() + 2) {
        ModelCall& call = open.back()->callees.emplace_back(
            ModelCall{.name = dice.name(), .entered = now, .resumed = dice.one_in(15)});
        const Kind usual = with_oddities && dice.one_in(20) ? Kind::kInheritedEntry : Kind::kEntry;
        call.is_start_estimated = !call.resumed && dice.one_in(15);
        if (call.is_start_estimated) {
          trace.enter_estimated(call.name, now);
        } else {
          trace.enter(call.name, now, call.resumed ? Kind::kResumedEntry : usual);
        }
        open.push_back(&call);
      } else {
        ModelCall& call = *open.back();
        call.left = now;
        call.unfinished = false;
        call.estimated = dice.one_in(15);
        const Kind usual = dice.one_in(15) ? Kind::kAbandonedExit : Kind::kExit;
        trace.leave(now, call.estimated ? Kind::kEstimatedExit : usual);
        open.pop_back();
      }
      if (with_oddities && dice.one_in(30)) trace.instant(Kind::kMarker, "linux:task-name", now);
      if (with_samples && dice.one_in(2)) add_sample(dice, open, now, trace);
      if (!dice.one_in(chunk_size)) continue;
      if (with_oddities && dice.one_in(8)) dice.one_in(2) ? trace.damage() : trace.drop();
      trace.cut();
    }
    now += dice.below(10);
    trace.runs_until(now);
    for (ModelCall* call : open) call->left = now;
  }
  return roots;
}

Selection random_selection(Dice& dice) {
  Selection selection;
  const std::size_t selected = dice.below(kNames.size());
  if (dice.one_in(3)) selection.rules.push_back({filter::RuleOption::kFilter, kNames[selected]});
  if (dice.one_in(3)) {
    selection.rules.push_back({filter::RuleOption::kNotrace, kNames[(selected + 1) % 6]});
  }
  if (dice.one_in(3)) selection.max_depth = 1 + dice.below(4);
  if (dice.one_in(2)) selection.min_duration = dice.below(25);
  selection.library_calls = !dice.one_in(4);
  return selection;
}

// The filters as the manual words them, by recursion over whole calls.
class Model {
 public:
  using Row = std::tuple<Nanos, std::uint32_t, bool, std::string, std::uint32_t>;

  Model(const std::vector<ModelCall>& roots, const Selection& selection) : selection_(selection) {
    for (const filter::RuleOption& rule : selection.rules) {
      (rule.kind == filter::RuleOption::kFilter ? selected_ : excluded_) = rule.value;
    }
    for (const ModelCall& root : roots) {
      for (const ModelCall& call : root.callees) visit(call, "", 0, selected_.empty());
      stream_++;
    }
    std::stable_sort(rows.begin(), rows.end(),
                     [](const Row& a, const Row& b) { return std::get<0>(a) < std::get<0>(b); });
  }

  std::map<std::string, Statistics> by_name;
  std::map<std::string, Nanos> outermost_time;
  std::map<std::string, Statistics> by_path;
  std::vector<Row> rows;  // Time, stream, whether an entry, name, depth.

 private:
  bool is_long(const ModelCall& call) const {
    return call.unfinished || call.left - call.entered >= selection_.min_duration;
  }

  void visit(const ModelCall& call, std::string path, std::uint32_t depth_used, bool in_region) {
    if (call.name == excluded_ || !is_long(call)) return;
    if (call.name == selected_) depth_used = 0;
    in_region |= call.name == selected_;
    const bool shown = in_region && depth_used < selection_.max_depth &&
                       (selection_.library_calls || call.name != "lib");
    const std::uint32_t depth = std::count(path.begin(), path.end(), '/');
    if (shown) {
      Outcome outcome{.duration = call.left - call.entered,
                      .self = call.left - call.entered,
                      .ending = call.estimated ? Ending::kEstimated : Ending::kReturned};
      for (const ModelCall& callee : call.callees) {
        if (is_long(callee)) outcome.self -= callee.left - callee.entered;
      }
      if (path.find("/" + call.name) == path.npos) outermost_time[call.name] += outcome.duration;
      path += "/" + call.name;
      for (Statistics* sum : {&by_name[call.name], &by_path[path]}) {
        sum->add({.entered = call.entered, .is_start_estimated = call.is_start_estimated}, outcome,
                 !call.resumed, Detail::kSpreads);
      }
      rows.emplace_back(call.entered, stream_, true, call.name, depth);
    }
    for (const ModelCall& callee : call.callees) visit(callee, path, depth_used + shown, in_region);
    if (shown) rows.emplace_back(call.left, stream_, false, call.name, depth);
  }

  const Selection& selection_;
  std::string selected_;
  std::string excluded_;
  std::uint32_t stream_ = 0;
};

using Paths = std::vector<std::pair<std::string, Statistics>>;

void flatten(const CallTree& tree, std::uint32_t node, const std::string& path,
             FunctionNames& names, Paths& paths) {
  for (const std::uint32_t child : tree[node].children) {
    const std::string longer = path + "/" + std::string(names.of(tree[child].function));
    paths.emplace_back(longer, tree[child].statistics);
    flatten(tree, child, longer, names, paths);
  }
}

// Depth first, and then the backtraces.
Paths paths_of(const Scope& scope, FunctionNames& names, unsigned workers,
               Detail detail = Detail::kSpreads) {
  Paths paths;
  for (const CallTree& tree : build_call_trees(scope, names, {detail}, workers)) {
    flatten(tree, 0, "", names, paths);
    for (const Backtrace& backtrace : tree.backtraces) {
      paths.emplace_back("", backtrace.statistics);
      for (const FunctionId function : backtrace.functions)
        paths.back().first += names.of(function);
    }
  }
  return paths;
}

std::vector<Step> steps_of(const Scope& scope, std::size_t event_budget) {
  Timeline timeline(scope, nullptr, event_budget);
  std::vector<Step> all;
  for (auto steps = timeline.next(); !steps.empty(); steps = timeline.next()) {
    all.insert(all.end(), steps.begin(), steps.end());
  }
  return all;
}

TEST(RandomTraces, AgreeWithThePlainModel) {
  for (unsigned seed = 0; seed < kSeeds; seed++) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    FakeTrace trace;
    const std::vector<ModelCall> roots = generate(dice, trace, /*with_oddities=*/false);
    const Selection selection = random_selection(dice);
    Model model(roots, selection);
    std::erase_if(model.by_name,
                  [](auto& row) { return row.second.calls + row.second.total == 0; });
    const Scope scope(trace, selection);
    FunctionNames names(trace.metadata(), scope.demangle());

    for (const unsigned workers : kWorkerCounts) {
      std::map<std::string, Statistics> by_name;
      for (const FunctionRow& row : report_functions(scope, names, Detail::kSpreads, workers)) {
        by_name.emplace(row.name, row.statistics);
        ASSERT_EQ(row.total_time(), model.outermost_time[std::string(row.name)]);
      }
      ASSERT_EQ(by_name, model.by_name);
      const Paths paths = paths_of(scope, names, workers);
      ASSERT_EQ(std::map(paths.begin(), paths.end()), model.by_path);
      Paths sums = paths;
      for (auto& [path, statistics] : sums) statistics.total_spread = statistics.self_spread = {};
      ASSERT_EQ(paths_of(scope, names, workers, Detail::kSums), sums);
    }

    std::vector<Model::Row> rows;
    for (const Step& step : steps_of(scope, 1 + dice.below(40))) {
      rows.emplace_back(step.time, index_of(step.stream), step.kind == Step::kEntry,
                        names.of(step.function), step.depth);
    }
    ASSERT_EQ(rows, model.rows);
  }
}

TEST(RandomTraces, WithGapsAndForksComeOutTheSameForAnyNumberOfWorkers) {
  for (unsigned seed = 0; seed < kSeeds; seed++) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    FakeTrace trace;
    generate(dice, trace, /*with_oddities=*/true, /*with_samples=*/dice.one_in(2));
    const Selection selection = random_selection(dice);
    const Scope scope(trace, selection);
    const Scope focused(trace, selection, dice.name());
    FunctionNames names(trace.metadata(), scope.demangle());

    for (const unsigned workers : {2, 5}) {
      ASSERT_EQ(report_functions(scope, names, Detail::kSpreads, workers),
                report_functions(scope, names, Detail::kSpreads, 1));
      ASSERT_EQ(report_tasks(scope, workers), report_tasks(scope, 1));
      ASSERT_EQ(paths_of(scope, names, workers), paths_of(scope, names, 1));
      ASSERT_EQ(paths_of(focused, names, workers), paths_of(focused, names, 1));
    }
    ASSERT_EQ(steps_of(scope, 3), steps_of(scope, Timeline::kDefaultEventBudget));
  }
}

// Returns how many nodes `part` has at and below `ours`, without folded ones.
std::size_t expect_folded_from(const CallTree& whole, CallTree::Index theirs, const CallTree& part,
                               CallTree::Index ours, FunctionNames& names) {
  const auto sums = [](const Statistics& all) {
    return std::tuple(all.calls, all.total, all.self);
  };
  EXPECT_EQ(sums(part[ours].statistics), sums(whole[theirs].statistics));
  std::map<NameId, CallTree::Index> rest;
  for (const auto child : whole[theirs].children) rest[names.id_of(whole[child].function)] = child;
  std::size_t count = 1;
  Statistics folded, expected;
  for (const CallTree::Index child : part[ours].children) {
    if (part[child].function == kFolded) {
      folded.merge(part[child].statistics);
      continue;
    }
    const NameId name = names.id_of(part[child].function);
    count += expect_folded_from(whole, rest.at(name), part, child, names);
    rest.erase(name);
  }
  for (const auto& [name, child] : rest) expected.merge(whole[child].statistics);
  EXPECT_EQ(std::pair(folded.calls, folded.total), std::pair(expected.calls, expected.total));
  return count;
}

TEST(RandomTraces, FoldingLightPathsLosesNoTimeAndChangesNoOtherPath) {
  constexpr std::size_t kMost = 6;
  for (unsigned seed = 0; seed < kSeeds; seed++) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    FakeTrace trace;
    generate(dice, trace, /*with_oddities=*/true, /*with_samples=*/dice.one_in(2));
    const Scope scope(trace, random_selection(dice));
    FunctionNames names(trace.metadata(), scope.demangle());
    const CallTree whole = build_whole_tree(scope, names, {}, 1);

    const HeavyPaths heavy(scope, names, kMost, /*most_levels=*/100, /*workers=*/2);
    const CallTree part = build_whole_tree(scope, names, {.only = &heavy}, 2);
    ASSERT_LE(expect_folded_from(whole, CallTree::kRoot, part, CallTree::kRoot, names), 3 * kMost);
    if (!scope.has_samples()) {
      ASSERT_EQ(heavy.count().paths, whole.size() - 1);
    }
  }
}

TEST(RandomTraces, SamplesMoveSelfTimeAndChangeNoKeptCall) {
  for (unsigned seed = 0; seed < kSeeds; seed++) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    FakeTrace trace;
    generate(dice, trace, /*with_oddities=*/true, /*with_samples=*/true);
    const Scope scope(trace, {}), kept_only(trace, {.samples = false});
    FunctionNames names(trace.metadata(), scope.demangle());

    std::map<std::string, Statistics> without_samples;
    for (auto [path, statistics] : paths_of(scope, names, 2)) {
      const SampledTime sampled = std::exchange(statistics.sampled, {});
      ASSERT_LE(statistics.self, statistics.total);
      statistics.total -= sampled.total;
      statistics.self += sampled.moved - sampled.self;
      if (!statistics.empty()) without_samples[path] = statistics;
    }
    const Paths kept = paths_of(kept_only, names, 1);
    ASSERT_EQ(without_samples, std::map(kept.begin(), kept.end()));

    for (const CallTree& tree : build_call_trees(scope, names, {}, 2)) {
      for (const CallTree::Node& node : tree) {
        Nanos parts = node.statistics.self;
        for (const CallTree::Index child : node.children) parts += tree[child].statistics.total;
        ASSERT_EQ(parts, node.statistics.total);
      }
    }
  }
}

// Kind, function, depth, time and, but for an entry, duration.
using PlainStep = std::tuple<Step::Kind, FunctionId, std::uint32_t, Nanos, Nanos>;

// Reads the rows backwards, so that no page is made from the state of the one before.
std::vector<PlainStep> paged_steps(const Scope& scope, StreamId stream) {
  PagedReplay replay(scope, stream);
  std::vector<PlainStep> steps;
  for (std::size_t index = replay.size(); index-- > 0;) {
    const ReplayRow& row = replay.row(index);
    if (row.kind == ReplayRow::kLeaf || row.kind == ReplayRow::kExit) {
      steps.emplace_back(Step::kExit, row.function(), row.depth, 0, row.duration);
    }
    if (row.begins_call()) steps.emplace_back(Step::kEntry, row.function(), row.depth, row.time, 0);
    if (row.kind == ReplayRow::kMarker) {
      steps.emplace_back(Step::kMarker, row.function(), row.depth, row.time, 0);
    }
  }
  std::reverse(steps.begin(), steps.end());
  return steps;
}

TEST(RandomTraces, ReplayInPagesAsTheyDoInOneGo) {
  for (unsigned seed = 0; seed < 4 * kSeeds; seed++) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    FakeTrace trace;
    generate(dice, trace, /*with_oddities=*/dice.one_in(2));
    Selection selection = random_selection(dice);
    if (dice.one_in(4)) selection.range = {TimeBound{dice.below(150)}, TimeBound{150 + seed % 99}};
    if (dice.one_in(4)) selection.rules.push_back({filter::RuleOption::kCaller, dice.name()});
    if (dice.one_in(4)) selection.rules.push_back({filter::RuleOption::kTrigger, "a@trace_off"});
    if (dice.one_in(2)) selection.rules.push_back({filter::RuleOption::kTrigger, "b@trace_on"});
    const Scope scope(trace, selection);

    std::map<StreamId, std::vector<PlainStep>> expected;
    std::map<FunctionId, Nanos> longest;
    for (const Step& step : steps_of(scope, Timeline::kDefaultEventBudget)) {
      if (step.kind == Step::kLost) continue;
      const bool is_exit = step.kind == Step::kExit;
      expected[step.stream].emplace_back(step.kind, step.function, step.depth,
                                         is_exit ? 0 : step.time, step.duration);
      if (is_exit) longest[step.function] = std::max(longest[step.function], step.duration);
    }
    for (const StreamId stream : scope.streams()) {
      ASSERT_EQ(paged_steps(scope, stream), expected[stream]);
    }
    const std::vector<SlowestCall> slowest = find_slowest_calls(scope, 2);
    for (const auto& [function, duration] : longest) {
      ASSERT_EQ(slowest[index_of(function)].duration, duration);
    }
  }
}

// By stream, in order of exit: function, depth, entry and exit.
using Spans = std::map<StreamId, std::vector<std::tuple<FunctionId, std::uint32_t, Nanos, Nanos>>>;

TEST(RandomTraces, ARangeHasThePartInsideOfEachCallThatTheFiltersKeep) {
  for (unsigned seed = 0; seed < 4 * kSeeds; seed++) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    FakeTrace trace;
    generate(dice, trace, /*with_oddities=*/false);
    Selection selection = random_selection(dice);
    const Nanos from = dice.below(400), to = from + dice.below(dice.one_in(2) ? 4 : 200);
    const auto parts_inside = [&] {
      Spans spans;
      for (const Step& step : steps_of(Scope(trace, selection), Timeline::kDefaultEventBudget)) {
        const Nanos entered = step.time - step.duration;
        if (step.kind != Step::kExit) continue;
        if (!selection.range && (step.time < from || entered > to)) continue;
        spans[step.stream].emplace_back(step.function, step.depth,
                                        selection.range ? entered : std::max(entered, from),
                                        selection.range ? step.time : std::min(step.time, to));
      }
      return spans;
    };
    const Spans expected = parts_inside();
    selection.range = {TimeBound{from}, TimeBound{to}};
    ASSERT_EQ(parts_inside(), expected);
  }
}

TEST(Segments, ShareOneStreamButDoNotGrowInNumberWithIt) {
  FakeTrace trace;
  for (Nanos time = 0; time < 10'000; time++) trace.call("f", time, time).cut();
  const Scope scope(trace, {});

  EXPECT_EQ(plan_segments(scope, 1).size(), 1);
  EXPECT_GT(plan_segments(scope, 2).size(), 2);
  EXPECT_LT(plan_segments(scope, 2).size(), 100);
}

TEST(Timeline, ReadsAStreamOnlyWhenItsTimeHasCome) {
  FakeTrace trace;
  for (std::int32_t tid = 1; tid <= 3000; tid++)
    trace.thread(tid).call("f", 10 * tid, 10 * tid + 5);
  const Scope scope(trace, {});
  Timeline timeline(scope);

  EXPECT_EQ(timeline.next().front().time, 10);
  EXPECT_EQ(trace.chunks_read(), 1);
}

}  // namespace
}  // namespace mixtrace::analysis
