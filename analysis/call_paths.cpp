#include "analysis/call_paths.h"

#include <algorithm>
#include <utility>

#include "analysis/parallel_walk.h"

namespace mixtrace::analysis {
namespace {

constexpr std::uint32_t kNone = PathTable::kNone;

// A call's tag is the index of its path.
class PathCollector : public CallVisitor {
 public:
  PathCollector(const Scope& scope, Detail detail) : scope_(scope), detail_(detail) {}

  void begin(StreamId stream, Call& root) {
    stream_ = stream;
    root.tag = find_or_add({.session = scope_.stream(stream).session});
  }

  [[gnu::always_inline]] void enter(Call& call, const Call& caller) {
    if (!call.shown && (!scope_.has_focus() || paths_[caller.tag].in_focus)) {
      call.tag = caller.tag;
      return;
    }
    call.tag = table_.find(caller.tag, index_of(call.function));
    if (call.tag == kNone) [[unlikely]] {
      call.tag = add_callee(caller.tag, call.function, call.shown);
    }
  }

  [[gnu::always_inline]] void finish(const Call& call, const Outcome& outcome) {
    CallPath& path = paths_[call.tag];
    path.statistics.add(call, outcome, call.origin == Origin::kCalled, detail_);
    if (call.entered <= path.first.time) [[unlikely]] {
      path.first = std::min(path.first, Moment{call.entered, stream_, call.position});
    }
  }

  void merge(const PathCollector& other) {
    std::vector<std::uint32_t> ours;
    ours.reserve(other.paths_.size());
    for (const CallPath& theirs : other.paths_) {
      ours.push_back(find_or_add({.parent = theirs.parent == kNone ? kNone : ours[theirs.parent],
                                  .function = theirs.function,
                                  .session = theirs.session,
                                  .in_focus = theirs.in_focus}));
      CallPath& path = paths_[ours.back()];
      path.first = std::min(path.first, theirs.first);
      path.statistics.merge(theirs.statistics);
    }
  }

  std::vector<CallPath> take_paths() { return std::move(paths_); }

 private:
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
    }
    return index;
  }

  const Scope& scope_;
  Detail detail_;
  StreamId stream_{};
  PathTable table_;
  std::vector<CallPath> paths_;
};

}  // namespace

std::vector<CallPath> collect_call_paths(const Scope& scope, Detail detail, unsigned workers) {
  std::vector<PathCollector> collectors =
      walk_in_parallel(scope, workers, [&] { return PathCollector(scope, detail); });
  for (; collectors.size() > 1; collectors.pop_back()) collectors.front().merge(collectors.back());
  return collectors.front().take_paths();
}

}  // namespace mixtrace::analysis
