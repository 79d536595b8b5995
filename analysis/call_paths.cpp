#include "analysis/call_paths.h"

#include <algorithm>
#include <map>
#include <string_view>
#include <utility>

#include "analysis/parallel_walk.h"
#include "analysis/sample_ledger.h"

namespace mixtrace::analysis {
namespace {

constexpr std::uint32_t kNone = PathTable::kNone;

// The part of a path that every call touches, kept small so that a large tree stays in the cache.
struct HotPath {
  std::uint32_t parent = kNone;
  FunctionId function{};
  // The path that was entered next after this one last time. Programs repeat themselves, so this
  // guess saves most lookups, and it tends to lie next in memory.
  std::uint32_t successor = 0;
  Nanos first_time = UINT64_MAX;
  std::uint64_t calls = 0;
  Nanos total = 0;
  Nanos self = 0;
};

// By session, the one whose tree it joins. Ranks that run one program share the lowest's.
std::vector<trace::SessionId> tree_sessions(const trace::Metadata& metadata, Ranks ranks) {
  const std::vector<trace::Session>& sessions = metadata.sessions;
  std::map<std::string_view, std::uint32_t> lowest;
  for (std::uint32_t index = 0; index < sessions.size(); index++) {
    if (sessions[index].rank == trace::kNoRank) continue;
    std::uint32_t& known = lowest.try_emplace(sessions[index].executable, index).first->second;
    if (sessions[index].rank < sessions[known].rank) known = index;
  }
  std::vector<trace::SessionId> trees;
  for (std::uint32_t index = 0; index < sessions.size(); index++) {
    const bool shares = ranks == Ranks::kTogether && sessions[index].rank != trace::kNoRank;
    trees.push_back(trace::SessionId{shares ? lowest[sessions[index].executable] : index});
  }
  return trees;
}

// A call's tag is the index of its path.
class PathCollector : public CallVisitor {
 public:
  PathCollector(const Scope& scope, const PathOptions& options)
      : scope_(scope),
        detail_(options.detail),
        period_(options.period),
        only_sums_(detail_ == Detail::kSums && period_ == 1),
        trees_(tree_sessions(scope.metadata(), options.ranks)) {}

  bool needs_cpu_time() const { return detail_ == Detail::kCpuTime; }

  void begin(StreamId stream, Call& root) {
    stream_ = stream;
    root.tag = find_or_add({.session = trees_[index_of(scope_.stream(stream).session)]});
  }

  [[gnu::always_inline]] void enter(Call& call, const Call& caller) {
    if (!has_own_path(call.shown, caller.tag)) {
      call.tag = caller.tag;
      return;
    }
    std::uint32_t path = hot_[latest_].successor;
    if (hot_[path].parent != caller.tag || hot_[path].function != call.function) {
      path = table_.find(caller.tag, index_of(call.function));
      if (path == kNone) [[unlikely]] {
        path = add_callee(caller.tag, call.function, call.shown);
      }
      hot_[latest_].successor = path;
    }
    call.tag = latest_ = path;
  }

  [[gnu::always_inline]] void finish(const Call& call, const Outcome& outcome) {
    HotPath& hot = hot_[call.tag];
    const bool is_new = is_new_call(call.origin);
    if (is_new && outcome.ending == Ending::kReturned && !call.is_start_estimated && only_sums_) {
      hot.calls++;
      hot.total += outcome.duration;
      hot.self += outcome.self;
    } else {
      paths_[call.tag].statistics.add(call, outcome, is_new, detail_);
      if (period_ > 1) paths_[call.tag].statistics.leftover += outcome.duration % period_;
    }
    if (call.entered <= hot.first_time) [[unlikely]] {
      Moment& first = paths_[call.tag].first;
      first = std::min(first, Moment{call.entered, stream_, call.position});
      hot.first_time = first.time;
    }
  }

  // Ends the walk.
  void add_up() {
    for (std::size_t index = 0; index < hot_.size(); index++) {
      const HotPath& hot = hot_[index];
      paths_[index].statistics.merge({.calls = hot.calls, .total = hot.total, .self = hot.self});
    }
  }

  // Returns our number for each of the other's paths.
  std::vector<std::uint32_t> merge(const std::vector<CallPath>& other) {
    std::vector<std::uint32_t> ours;
    ours.reserve(other.size());
    for (const CallPath& theirs : other) {
      ours.push_back(find_or_add({.parent = theirs.parent == kNone ? kNone : ours[theirs.parent],
                                  .function = theirs.function,
                                  .session = theirs.session,
                                  .in_focus = theirs.in_focus}));
      CallPath& path = paths_[ours.back()];
      path.first = std::min(path.first, theirs.first);
      path.statistics.merge(theirs.statistics);
    }
    return ours;
  }

  void absorb(PathCollector& other) { merge(other.take_paths()); }

  std::vector<CallPath> take_paths() { return std::move(paths_); }

 protected:
  [[gnu::always_inline]] bool has_own_path(bool shown, std::uint32_t parent) const {
    return shown || (scope_.has_focus() && !paths_[parent].in_focus);
  }

  [[gnu::noinline]] std::uint32_t add_callee(std::uint32_t parent, FunctionId function,
                                             bool shown) {
    const bool is_focus = shown && scope_.filters()[index_of(function)].focus;
    return find_or_add({.parent = parent,
                        .function = function,
                        .session = paths_[parent].session,
                        .in_focus = is_focus || paths_[parent].in_focus});
  }

  std::uint32_t find_or_add(const CallPath& path) {
    const std::uint32_t key =
        path.parent == kNone ? index_of(path.session) : index_of(path.function);
    std::uint32_t index = table_.find(path.parent, key);
    if (index == kNone) {
      index = paths_.size();
      table_.add(path.parent, key, index);
      paths_.push_back(path);
      hot_.push_back({.parent = path.parent, .function = path.function});
    }
    return index;
  }

  const Scope& scope_;
  Detail detail_;
  Nanos period_;
  bool only_sums_;
  std::vector<trace::SessionId> trees_;
  StreamId stream_{};
  PathTable table_;
  std::vector<CallPath> paths_;
  std::vector<HotPath> hot_;  // Numbered like paths_.
  std::uint32_t latest_ = 0;  // The path entered last.
};

// A class of its own, so that a trace without samples pays nothing for them.
class SampledPathCollector : public PathCollector {
 public:
  using PathCollector::PathCollector;

  bool needs_samples() const { return true; }

  void finish(const Call& call, const Outcome& outcome) {
    PathCollector::finish(call, outcome);
    ledger_.add_call(session(), call, outcome.self);
  }

  void finish_hidden(const Call& call, const Outcome& outcome) {
    ledger_.add_call(session(), call, outcome.self);
  }

  // Under drops_calls(), its caller may yet be dropped, and would then be missing from its path.
  void finish_short_sleep(const Call& call, const Outcome& outcome) {
    if (!call.shown || scope_.drops_calls() || !scope_.is_tracing_before(outcome.time)) return;
    CallPath& path = paths_[call.tag];
    path.statistics.add({.total = outcome.duration, .self = outcome.duration});
    if (needs_cpu_time()) path.statistics.off_cpu += outcome.duration;
    path.first = std::min(path.first, Moment{call.entered, stream_, call.position});
  }

  void sample(const SampledStack& stack) { ledger_.add_sample(session(), stream_, stack); }

  void absorb(SampledPathCollector& other) {
    ledger_.merge(other.ledger_, merge(other.take_paths()));
  }

  // Once it has absorbed all other collectors of this process.
  void settle(FunctionNames& names, const Team& team) {
    ledger_.settle(scope_, names, team, [&](const auto& transfer) { apply(transfer); });
    for (auto path = paths_.rbegin(); path != paths_.rend(); ++path) {
      if (path->parent == kNone) continue;
      paths_[path->parent].statistics.sampled.system += path->statistics.sampled.system;
    }
  }

 private:
  trace::SessionId session() const { return scope_.stream(stream_).session; }

  void apply(const SampleLedger::Transfer& transfer) {
    const bool moves = !transfer.frames.empty();
    std::uint32_t path = transfer.path;
    if (moves && transfer.is_host_shown) paths_[path].statistics.add({.moved = transfer.time});
    for (const SampleLedger::Frame& frame : transfer.frames) {
      if (has_own_path(frame.shown, path)) path = add_callee(path, frame.function, frame.shown);
      if (!frame.shown) continue;
      const bool is_last = &frame == &transfer.frames.back();
      paths_[path].statistics.add({.total = transfer.time, .self = is_last ? transfer.time : 0});
      paths_[path].first = std::min(paths_[path].first, transfer.first);
    }
    paths_[path].statistics.add(
        {.system = transfer.system, .samples = moves ? transfer.samples : 0});
  }

  SampleLedger ledger_;
};

// Of this member of the team.
template <typename Collector>
Collector collect(const Scope& scope, const PathOptions& options, unsigned workers,
                  const Team& team) {
  std::vector<Collector> collectors = walk_in_parallel(
      scope, workers, [&] { return Collector(scope, options); }, team);
  for (Collector& collector : collectors) collector.add_up();
  for (; collectors.size() > 1; collectors.pop_back()) collectors.front().absorb(collectors.back());
  return std::move(collectors.front());
}

}  // namespace

std::vector<CallPath> collect_call_paths(const Scope& scope, FunctionNames& names,
                                         const PathOptions& options, unsigned workers) {
  const Team& team = Team::current();
  std::vector<CallPath> own;
  if (scope.has_samples()) {
    auto collector = collect<SampledPathCollector>(scope, options, workers, team);
    collector.settle(names, team);
    own = collector.take_paths();
  } else {
    own = collect<PathCollector>(scope, options, workers, team).take_paths();
  }
  if (team.size() == 1 || options.ranks == Ranks::kOwnApart) return own;
  PathCollector all(scope, options);
  for (const auto& paths : team.all_gather_items(own)) all.merge(paths);
  return all.take_paths();
}

}  // namespace mixtrace::analysis
