// Takes the samples of protocol/cost_samples.h.
#pragma once

#include "libmcount/state.h"

#pragma GCC visibility push(hidden)
namespace mixtrace::runtime {

// Lasts while the slow path opens a call.
class CostSample {
 public:
  CostSample(Thread& thread, SiteInfo callee) : thread_(thread), function_(callee.function) {
    if (thread.until_sample-- <= 0) take(callee);
  }
  CostSample(const CostSample&) = delete;
  ~CostSample() {
    if (began_ != 0) finish();
  }

  // See resting.h.
  bool is_trial() const { return is_trial_; }

 private:
  void take(SiteInfo callee);
  void finish();

  Thread& thread_;
  std::uint32_t function_;
  Ticks began_ = 0;
  bool is_trial_ = false;
};

// Adds its own life to a sum of nanoseconds in the control page.
class Stopwatch {
 public:
  using Sum = std::atomic<std::uint64_t> protocol::ControlPage::*;

  explicit Stopwatch(Sum sum);
  Stopwatch(const Stopwatch&) = delete;
  ~Stopwatch();

 private:
  Sum sum_;
  std::uint64_t began_;
};

}  // namespace mixtrace::runtime
#pragma GCC visibility pop
