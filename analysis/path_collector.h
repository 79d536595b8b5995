// The visitor behind collect_call_paths().
#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include "analysis/call_paths.h"
#include "analysis/parallel_walk.h"

namespace mixtrace::analysis {

// By session, the one whose tree it joins. Ranks that run one program share the lowest's.
std::vector<trace::SessionId> tree_sessions(const trace::Metadata& metadata, Ranks ranks);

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
  static constexpr std::uint32_t kNone = PathTable::kNone;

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

// Of this member of the team.
template <typename Collector>
Collector run_collectors(const Scope& scope, const PathOptions& options, unsigned workers,
                         const Team& team) {
  std::vector<Collector> collectors = walk_in_parallel(
      scope, workers, [&] { return Collector(scope, options); }, team);
  for (Collector& collector : collectors) collector.add_up();
  for (; collectors.size() > 1; collectors.pop_back()) collectors.front().absorb(collectors.back());
  return std::move(collectors.front());
}

}  // namespace mixtrace::analysis
