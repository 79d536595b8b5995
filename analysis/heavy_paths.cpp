#include "analysis/heavy_paths.h"

#include <algorithm>
#include <bit>
#include <functional>
#include <mutex>
#include <span>
#include <utility>

#include "analysis/namesakes.h"
#include "analysis/parallel_walk.h"

namespace mixtrace::analysis {
namespace {

constexpr std::size_t kRows = 3;  // A path has one counter in each.
constexpr unsigned kBitsForRow = 64 / kRows;
// So a light path passes for heavy in one case out of 16 * 16 * 16.
constexpr std::size_t kCountersForHeavyPath = 16;

std::uint64_t bits_of(PathHash path) { return static_cast<std::uint64_t>(path); }

// `counters` is kRows times a power of two.
std::size_t counter_of(PathHash path, std::size_t row, std::size_t counters) {
  const std::size_t width = counters / kRows;
  return row * width + (bits_of(path) >> (row * kBitsForRow) & (width - 1));
}

// Exact up to kMost. Beyond that it keeps only the hashes below a limit, and scales up.
class DistinctCounter {
 public:
  void add(PathHash path) {
    if (bits_of(path) > UINT64_MAX >> halvings_) return;
    insert(path);
    while (size_ > kMost) halve();
  }

  PathCount count() const { return {std::uint64_t{size_} << halvings_, halvings_ == 0}; }

 private:
  static constexpr std::size_t kMost = std::size_t{1} << 18, kSlots = 2 * kMost;

  void insert(PathHash path) {
    std::size_t slot = bits_of(path) % kSlots;
    while (slots_[slot] != path && slots_[slot] != PathHash{}) slot = (slot + 1) % kSlots;
    if (std::exchange(slots_[slot], path) != path) size_++;
  }

  void halve() {
    halvings_++;
    size_ = 0;
    for (const PathHash path : std::exchange(slots_, std::vector<PathHash>(kSlots))) {
      if (path != PathHash{} && bits_of(path) <= UINT64_MAX >> halvings_) insert(path);
    }
  }

  std::vector<PathHash> slots_ = std::vector<PathHash>(kSlots);
  std::size_t size_ = 0;
  unsigned halvings_ = 0;
};

struct PathWeight {
  PathHash path{};
  Nanos time = 0;
};

// One for all workers.
struct Sketch {
  std::mutex mutex;
  std::vector<Nanos> counters;
  DistinctCounter distinct;

  void add(std::span<const PathWeight> weights) {
    const std::lock_guard lock(mutex);
    for (const auto& [path, time] : weights) {
      if (path == PathHash{}) continue;
      distinct.add(path);
      for (std::size_t row = 0; row < kRows; row++)
        counters[counter_of(path, row, counters.size())] += time;
    }
  }
};

// Sees the same paths as SampledPathCollector. A call's tag is the place of its path in open_.
class Weigher : public CallVisitor {
 public:
  Weigher(const Scope& scope, SharedNames& names, std::uint32_t most_levels, Sketch& sketch)
      : names_(&names),
        sketch_(&sketch),
        most_levels_(most_levels),
        name_hashes_(scope.metadata().functions.size()) {}

  bool needs_samples() const { return true; }

  std::uint32_t enter_sampled_callers(const Call& /*caller*/, std::span<const Call> callers) {
    for (const Call& frame : callers) {
      if (frame.shown) open_.push_back(extend(open_.back(), frame.function));
    }
    return open_.size() - 1;
  }

  void enter(Call& call, const Call& /*caller*/) {
    if (call.shown) open_.push_back(extend(open_.back(), call.function));
    tags_.push_back(call.tag = open_.size() - 1);
  }

  // A call that returns while tracing is off has no duration, but must lead to its callees.
  void finish(const Call& call, const Outcome& outcome) {
    add_to_levels(call.tag + 1, std::max(outcome.duration, call.callee_time));
  }
  void finish_hidden(const Call& call, const Outcome& outcome) {
    add_to_levels(call.tag + (call.shown ? 0 : 1), outcome.duration);
  }
  void finish_short_sleep(const Call& call, const Outcome& outcome) {
    if (call.shown) add(call.tag, open_[call.tag], outcome.duration);
  }

  void leave(const Call& /*call*/) {
    tags_.pop_back();
    open_.resize(tags_.back() + 1);
  }

  void sample(const SampledStack& stack) {
    std::uint32_t level = stack.host.tag;
    PathHash path = open_[level];
    for (const Call& frame : stack.frames) {
      if (!frame.shown) continue;
      path = extend(path, frame.function);
      add(++level, path, stack.sample.cpu);
    }
  }
  void sampled_time_off_cpu(const SampledStack& stack) { sample(stack); }

  void flush() const {
    sketch_->add(recent_);
    sketch_->add(evicted_);
  }

 private:
  static constexpr std::size_t kRecent = std::size_t{1} << 14, kMostEvicted = 1024;

  PathHash extend(PathHash caller, FunctionId function) {
    std::uint64_t& name = name_hashes_[index_of(function)];
    if (name == 0) name = names_->hash_of(function);
    return extend_path(caller, name);
  }

  // To those before `end` that the innermost call has opened: its sampled callers, and its own.
  void add_to_levels(std::uint32_t end, Nanos time) {
    for (std::uint32_t level = tags_[tags_.size() - 2] + 1; level < end; level++)
      add(level, open_[level], time);
  }

  // A call that took no measurable time still has a path.
  void add(std::uint32_t level, PathHash path, Nanos time) {
    PathWeight& recent = recent_[bits_of(path) % kRecent];
    if (recent.path != path) [[unlikely]] {
      evicted_.push_back(std::exchange(recent, {path}));
      if (evicted_.size() == kMostEvicted) {
        sketch_->add(evicted_);
        evicted_.clear();
      }
    }
    if (level <= most_levels_) recent.time += time + 1;
  }

  SharedNames* names_;
  Sketch* sketch_;
  std::uint32_t most_levels_;
  std::vector<std::uint64_t> name_hashes_;  // By function; 0 until it runs.
  std::vector<PathHash> open_{PathHash{}};  // By level.
  std::vector<std::uint32_t> tags_{0};      // Of the walk's root and the open calls.
  // Programs repeat themselves, so most calls add to one of these and need no lock.
  std::vector<PathWeight> recent_ = std::vector<PathWeight>(kRecent), evicted_;
};

}  // namespace

// The finalizer of SplitMix64.
PathHash extend_path(PathHash caller, std::uint64_t name) {
  std::uint64_t bits = bits_of(caller) + name;
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
  return PathHash{bits ^ bits >> 31};
}

HeavyPaths::HeavyPaths(const Scope& scope, FunctionNames& names, std::size_t most,
                       std::uint32_t most_levels, unsigned workers) {
  const std::size_t width = std::bit_ceil((most + 1) * kCountersForHeavyPath);
  Sketch sketch{.counters = std::vector<Nanos>(kRows * width)};
  SharedNames shared_names(names);
  for (const Weigher& weigher : walk_in_parallel(
           scope, workers, [&] { return Weigher(scope, shared_names, most_levels, sketch); })) {
    weigher.flush();
  }
  count_ = sketch.distinct.count();
  count_.is_exact &= !scope.has_samples();  // Rarely sampled frames get no path in the end.

  std::vector<Nanos> row(sketch.counters.begin(),
                         sketch.counters.begin() + static_cast<std::ptrdiff_t>(width));
  const auto too_low = row.begin() + static_cast<std::ptrdiff_t>(most);
  std::ranges::nth_element(row, too_low, std::greater());
  for (const Nanos counter : sketch.counters) is_high_.push_back(counter > *too_low);
}

bool HeavyPaths::contains(PathHash path) const {
  for (std::size_t row = 0; row < kRows; row++) {
    if (!is_high_[counter_of(path, row, is_high_.size())]) return false;
  }
  return true;
}

}  // namespace mixtrace::analysis
