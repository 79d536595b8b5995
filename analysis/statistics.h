// What is known about a set of calls. All of it is integer sums and extremes, so it comes out the
// same in whichever order calls are added and sets merged.
#pragma once

#include <cstdint>

#include "analysis/call.h"

namespace mixtrace::analysis {

// Each includes those before it, and costs about as much again as sums.
enum class Detail : std::uint8_t { kSums, kSpreads, kCpuTime };

struct Spread {
  Nanos min = UINT64_MAX;
  Nanos max = 0;
  Nanos min_entered = UINT64_MAX;  // Of the earliest call that took `min`.
  Nanos max_entered = UINT64_MAX;
  __uint128_t sum_of_squares = 0;

  void add(Nanos value, Nanos entered) {
    add_extremes(value, entered, value, entered);
    sum_of_squares += __uint128_t{value} * value;
  }
  void merge(const Spread& other) {
    add_extremes(other.min, other.min_entered, other.max, other.max_entered);
    sum_of_squares += other.sum_of_squares;
  }
  friend bool operator==(const Spread&, const Spread&) = default;

 private:
  void add_extremes(Nanos low, Nanos low_entered, Nanos high, Nanos high_entered) {
    if (low <= min && (low < min || low_entered < min_entered)) {
      min = low;
      min_entered = low_entered;
    }
    if (high >= max && (high > max || high_entered < max_entered)) {
      max = high;
      max_entered = high_entered;
    }
  }
};

// The time that no kept call accounts for: that of sampled frames, and of short sleeps.
struct SampledTime {
  Nanos total = 0;   // A part of Statistics::total.
  Nanos self = 0;    // A part of Statistics::self.
  Nanos moved = 0;   // From the self time of the kept calls to the frames inside them.
  Nanos system = 0;  // In the kernel, by all samples, those in kept calls and in callees too.
  std::uint64_t samples = 0;  // Those that moved time, and have no shown frame further in.

  void merge(const SampledTime& other);
  friend bool operator==(const SampledTime&, const SampledTime&) = default;
};

struct Statistics {
  std::uint64_t calls = 0;
  std::uint64_t continuations = 0;  // Later stretches of calls that are counted elsewhere.
  Estimates estimated;
  Nanos total = 0;
  Nanos self = 0;
  Nanos off_cpu = 0;    // A part of `total`. Only under Detail::kCpuTime.
  Spread total_spread;  // Only from Detail::kSpreads on.
  Spread self_spread;   // Of single calls, from which no time has moved.
  Nanos leftover = 0;   // What rounding each duration down to PathOptions::period takes off.
  SampledTime sampled;

  [[gnu::always_inline]] void add(const Call& call, const Outcome& outcome, bool is_new_call,
                                  Detail detail) {
    (is_new_call ? calls : continuations)++;
    estimated.add(call.is_start_estimated, outcome.ending);
    total += outcome.duration;
    self += outcome.self;
    if (detail >= Detail::kSpreads) {
      if (detail == Detail::kCpuTime) off_cpu += outcome.off_cpu;
      total_spread.add(outcome.duration, call.entered);
      self_spread.add(outcome.self, call.entered);
    }
  }
  void add(const SampledTime& more);
  void merge(const Statistics& other);

  std::uint64_t stretches() const { return calls + continuations; }
  bool empty() const { return stretches() == 0 && sampled.total == 0; }

  // These describe the stretches of kept calls, and are 0 if there are none. Time that has moved is
  // taken off each self time in proportion.
  Nanos total_average() const { return per_stretch(total - sampled.total); }
  Nanos total_min() const { return stretches() == 0 ? 0 : total_spread.min; }
  Nanos self_average() const { return per_stretch(self - sampled.self); }
  Nanos self_min() const { return after_moving(self_spread.min); }
  Nanos self_max() const { return after_moving(self_spread.max); }
  // The standard error of the average, as a percentage of it.
  double total_deviation() const;
  double self_deviation() const;

  friend bool operator==(const Statistics&, const Statistics&) = default;

 private:
  Nanos per_stretch(Nanos sum) const { return stretches() == 0 ? 0 : sum / stretches(); }
  Nanos after_moving(Nanos self_time) const;
};

// How much of what a view shows is an estimate from samples.
struct SampleSummary {
  std::uint64_t samples = 0;
  Nanos exact = 0;                 // Self times that are measured, or left over by the samples.
  Nanos in_frames = 0, moved = 0;  // They differ by hidden frames, and by hidden or absent hosts.

  void add(const Statistics& statistics);
  void merge(const SampleSummary& other);

  // Both from 0 to 1.
  double share() const;
  // The most by which chance shifts one function's share of the time, in 19 cases out of 20.
  double margin() const;
};

}  // namespace mixtrace::analysis
