// The visitor behind collect_call_paths().
#pragma once

#include <algorithm>
#include <cstdint>
#include <unordered_map>
#include <utility>
#include <vector>

#include "analysis/call_paths.h"
#include "analysis/heavy_paths.h"
#include "analysis/namesakes.h"
#include "analysis/parallel_walk.h"

namespace mixtrace::analysis {

// By session, the one whose tree it joins. Ranks that run one program share the lowest's.
std::vector<trace::SessionId> tree_sessions(const trace::Metadata& metadata, Ranks ranks);

// A call's tag is the index of its path. A path is made when its first call is entered, and only at
// the exit is it known whether the filters keep that call. If not, the path is taken back.
class PathCollector : public CallVisitor {
 public:
  PathCollector(const Scope& scope, SharedNames& names, const PathOptions& options)
      : scope_(scope),
        names_(names),
        only_(options.only),
        most_paths_(options.most_paths),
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
    const std::uint32_t parent = hot_[caller.tag].stem;
    std::uint32_t path = hot_[latest_].successor;
    if (hot_[path].parent != parent || hot_[path].function != call.function) {
      path = table_.find(parent, index_of(call.function));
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

  [[gnu::always_inline]] void leave(const Call& call) {
    if (call.tag == newest_ && has_own_path(call.shown, call.tag)) [[unlikely]] {
      keep_or_take_back();
    }
  }

  // Ends the walk.
  void add_up() {
    for (std::size_t index = 0; index < paths_.size(); index++) {
      const HotPath& hot = hot_[index];
      paths_[index].statistics.merge({.calls = hot.calls, .total = hot.total, .self = hot.self});
    }
  }

  // Returns our number for each of the other's paths.
  std::vector<std::uint32_t> merge(const std::vector<CallPath>& other) {
    std::vector<std::uint32_t> ours;
    ours.reserve(other.size());
    for (const CallPath& theirs : other) {
      ours.push_back(
          find_or_add({.parent = theirs.parent == kNone ? kNone : hot_[ours[theirs.parent]].stem,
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
  static constexpr std::uint32_t kNone = PathTable::kNone;

  // The part of a path that every call touches, kept small so that a large tree stays in the cache.
  struct HotPath {
    std::uint32_t parent = kNone;
    FunctionId function{};
    // The path that was entered next after this one last time. Programs repeat themselves, so this
    // guess saves most lookups, and it tends to lie next in memory.
    std::uint32_t successor = 0;
    std::uint32_t stem = 0;  // The parent of its callees: itself, or a sibling of the same name.
    Nanos first_time = UINT64_MAX;
    std::uint64_t calls = 0;
    Nanos total = 0;
    Nanos self = 0;
  };

  [[gnu::always_inline]] bool has_own_path(bool shown, std::uint32_t parent) const {
    return shown || (scope_.has_focus() && !paths_[parent].in_focus);
  }

  std::uint32_t add_callee(std::uint32_t caller, FunctionId function, bool shown);
  std::uint32_t find_or_add(const CallPath& path);

  // From now on neither it nor an older path is taken back.
  void keep(std::uint32_t path) {
    kept_ = std::max(kept_, path + 1);
    if (kept_ == paths_.size()) newest_ = kNone;
  }

  const Scope& scope_;
  StreamId stream_{};
  std::vector<CallPath> paths_;

 private:
  struct Name {
    FunctionId first{};  // That this collector has met.
    std::uint64_t hash = 0;
  };

  // Making a path and taking it back costs ten times as much as finding it. So the first unused
  // paths stay, and later one for every kPriceOfSparing that were taken back, which is most likely
  // a hot one.
  static constexpr std::uint64_t kPriceOfSparing = 2048, kSparedAtFirst = 16'384;

  const Name& name_of(FunctionId function);
  bool is_unused(std::uint32_t path) const;
  void keep_or_take_back();

  SharedNames& names_;
  const HeavyPaths* only_;
  std::size_t most_paths_;
  Detail detail_;
  Nanos period_;
  bool only_sums_;
  std::vector<trace::SessionId> trees_;
  PathTable table_;
  std::vector<HotPath> hot_;  // Numbered like paths_. It never shrinks, so that any guess is valid.
  std::vector<PathHash> hashes_;  // Likewise, but only with only_.
  std::uint32_t latest_ = 0;      // The path entered last.
  std::uint32_t kept_ = 0;        // How many paths can no longer be taken back.
  std::uint32_t newest_ = kNone;  // The last path, unless it is one of those.
  std::uint64_t credit_ = kSparedAtFirst * kPriceOfSparing;
  std::unordered_map<FunctionId, Name> names_by_function_;
  std::unordered_map<NameId, FunctionId> first_by_name_;
};

// Of this member of the team.
template <typename Collector>
Collector run_collectors(const Scope& scope, SharedNames& names, const PathOptions& options,
                         unsigned workers, const Team& team) {
  std::vector<Collector> collectors = walk_in_parallel(
      scope, workers, [&] { return Collector(scope, names, options); }, team);
  for (Collector& collector : collectors) collector.add_up();
  for (; collectors.size() > 1; collectors.pop_back()) collectors.front().absorb(collectors.back());
  return std::move(collectors.front());
}

}  // namespace mixtrace::analysis
