#include "analysis/overview.h"

#include <algorithm>
#include <string_view>
#include <tuple>

#include "analysis/parallel_walk.h"
#include "analysis/tracks.h"
#include "trace/mpi/function_names.h"

namespace mixtrace::analysis {
namespace {

using Slice = Overview::Slice;

bool is_longer(const Slice& a, const Slice& b) {
  return std::tie(b.duration, a.depth, a.lane, a.entered) <
         std::tie(a.duration, b.depth, b.lane, b.entered);
}

// A call takes its interval from its caller's kind and gives it to its own. That is exact in any
// order of calls, and costs nothing for the many calls that are of their caller's kind.
// A call's tag holds both kinds.
class Painter : public CallVisitor {
 public:
  Painter(const Overview& frame, const std::vector<CodeKind>& kinds, std::size_t most_slices)
      : frame_(frame), kinds_(kinds), most_slices_(most_slices), times_(frame.lanes.size()) {}

  void begin(StreamId stream, Call& root) {
    lane_ = frame_.lane_of_stream[index_of(stream)];
    root.tag = kOutside;
  }

  void enter(Call& call, const Call& caller) {
    const std::uint32_t outer = caller.tag & kKindMask;
    const bool inherits = !call.shown || outer == static_cast<std::uint32_t>(CodeKind::kMpi);
    const auto own = static_cast<std::uint32_t>(kinds_[index_of(call.function)]);
    call.tag = outer << kKindBits | (inherits ? outer : own);
  }

  void finish(const Call& call, const Outcome& outcome) {
    if (lane_ == Overview::kNoLane) return;
    calls_++;
    const std::uint32_t own = call.tag & kKindMask, outer = call.tag >> kKindBits;
    if (own != outer) repaint(call.entered, outcome.time, outer, own);
    if (call.depth() >= Overview::kMostLevels) {
      too_deep_++;
    } else if (outcome.time - call.entered >= shortest_) {
      keep(call, outcome);
    }
  }

  // Differences wrap around, and come right in the sum.
  void add_to(Overview& overview) const {
    overview.calls += calls_;
    overview.too_deep += too_deep_;
    overview.slices.insert(overview.slices.end(), slices_.begin(), slices_.end());
    for (std::size_t lane = 0; lane < times_.size(); lane++) {
      for (std::size_t cell = 0; cell < times_[lane].size(); cell++) {
        overview.lanes[lane].times[cell] += times_[lane][cell];
      }
    }
  }

 private:
  static constexpr std::uint32_t kKindBits = 8, kKindMask = 0xff, kOutside = kCodeKinds;

  void repaint(Nanos from, Nanos to, std::uint32_t outer, std::uint32_t own) {
    std::vector<Nanos>& times = times_[lane_];
    if (times.empty()) times.resize(kCodeKinds * Overview::kColumns);
    from = std::clamp(from, frame_.begin, frame_.end) - frame_.begin;
    to = std::clamp(to, frame_.begin, frame_.end) - frame_.begin;
    for (std::size_t column = from / frame_.column_width; from < to; column++) {
      const Nanos part = std::min(to - from, frame_.column_width - from % frame_.column_width);
      times[own * Overview::kColumns + column] += part;
      if (outer != kOutside) times[outer * Overview::kColumns + column] -= part;
      from += part;
    }
  }

  [[gnu::noinline]] void keep(const Call& call, const Outcome& outcome) {
    slices_.push_back({call.entered, outcome.time - call.entered, call.function, lane_,
                       static_cast<std::uint8_t>(call.depth()), call.origin, outcome.ending,
                       call.is_start_estimated});
    if (slices_.size() <= 2 * most_slices_) return;
    std::nth_element(slices_.begin(), slices_.begin() + most_slices_, slices_.end(), is_longer);
    shortest_ = slices_[most_slices_].duration;
    slices_.resize(most_slices_);
  }

  const Overview& frame_;
  const std::vector<CodeKind>& kinds_;
  std::size_t most_slices_;
  std::uint32_t lane_ = Overview::kNoLane;
  Nanos shortest_ = 0;
  std::uint64_t calls_ = 0, too_deep_ = 0;
  std::vector<Slice> slices_;
  std::vector<std::vector<Nanos>> times_;  // By lane.
};

// In the scope's order.
std::vector<const Task*> choose_tasks(const Scope& scope, std::size_t most) {
  std::vector<const Task*> first_threads, others, chosen;
  // A thread without calls may still have regions, or something that --track has found.
  const bool has_tracks = has_any_track(scope.reader());
  for (const Task& task : scope.tasks()) {
    const auto has_events = [&](StreamId stream) { return !scope.reader().chunks(stream).empty(); };
    if (!has_tracks && std::ranges::none_of(task.streams, has_events)) continue;
    (task.is_process() ? first_threads : others).push_back(&task);
  }
  for (const std::vector<const Task*>* tasks : {&first_threads, &others}) {
    const std::size_t count = std::min(tasks->size(), most - chosen.size());
    for (std::size_t at = 0; at < count; at++)
      chosen.push_back((*tasks)[at * tasks->size() / count]);
  }
  std::sort(chosen.begin(), chosen.end());
  return chosen;
}

void place_in_time(const Scope& scope, Overview& overview) {
  Nanos begin = UINT64_MAX, end = 0;
  // What is on tracks may lie outside all calls.
  const bool has_tracks = has_any_track(scope.reader());
  for (const StreamId id : scope.streams()) {
    if (has_tracks) {
      begin = std::min(begin, scope.stream(id).start);
      end = std::max(end, scope.stream(id).end);
    }
    const std::vector<trace::ChunkInfo>& chunks = scope.reader().chunks(id);
    if (chunks.empty()) continue;
    begin = std::min(begin, chunks.front().first);
    end = std::max({end, chunks.back().last, scope.stream(id).end,
                    scope.metadata().oddities.end_of_open_calls(id)});
  }
  begin = std::max(begin, scope.reader().time_zero());
  overview.end = std::min(end, scope.range_end());
  overview.begin = std::min(std::max(begin, scope.range_begin()), overview.end);
  overview.column_width = (overview.end - overview.begin) / Overview::kColumns + 1;
}

}  // namespace

CodeKind code_kind(const trace::Function& function) {
  using Kind = trace::FunctionKind;
  if (function.kind == Kind::kPython || function.kind == Kind::kPythonLibrary) {
    return CodeKind::kPython;
  }
  if (function.kind == Kind::kOffCpu) return CodeKind::kOffCpu;
  if (trace::mpi::is_mpi_function(function.symbol)) return CodeKind::kMpi;
  return function.kind == Kind::kLibraryCall ? CodeKind::kLibrary : CodeKind::kNative;
}

Overview make_overview(const Scope& scope, std::size_t most_lanes, std::size_t most_slices,
                       unsigned workers) {
  Overview overview;
  place_in_time(scope, overview);
  overview.lane_of_stream.assign(scope.metadata().streams.size(), Overview::kNoLane);
  for (const Task* task : choose_tasks(scope, most_lanes)) {
    for (const StreamId id : task->streams) {
      overview.lane_of_stream[index_of(id)] = overview.lanes.size();
    }
    overview.lanes.push_back({task, std::vector<Nanos>(kCodeKinds * Overview::kColumns)});
  }
  const std::vector<trace::Function>& functions = scope.metadata().functions;
  std::vector<CodeKind> kinds(functions.size());
  std::transform(functions.begin(), functions.end(), kinds.begin(), code_kind);

  for (const Painter& painter :
       walk_in_parallel(scope, workers, [&] { return Painter(overview, kinds, most_slices); })) {
    painter.add_to(overview);
  }
  std::sort(overview.slices.begin(), overview.slices.end(), is_longer);
  overview.slices.resize(std::min(overview.slices.size(), most_slices));
  return overview;
}

}  // namespace mixtrace::analysis
