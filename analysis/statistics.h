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

struct Statistics {
  std::uint64_t calls = 0;
  std::uint64_t continuations = 0;  // Later stretches of calls that are counted elsewhere.
  Estimates estimated;
  Nanos total = 0;
  Nanos self = 0;
  Nanos off_cpu = 0;    // A part of `total`. Only under Detail::kCpuTime.
  Spread total_spread;  // Only from Detail::kSpreads on.
  Spread self_spread;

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
  void merge(const Statistics& other);

  // What averages and spreads are taken over.
  std::uint64_t stretches() const { return calls + continuations; }
  bool empty() const { return stretches() == 0; }
  Nanos total_average() const { return empty() ? 0 : total / stretches(); }
  Nanos self_average() const { return empty() ? 0 : self / stretches(); }
  // The standard error of the average, as a percentage of it.
  double total_deviation() const;
  double self_deviation() const;

  friend bool operator==(const Statistics&, const Statistics&) = default;
};

}  // namespace mixtrace::analysis
