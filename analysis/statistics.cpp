#include "analysis/statistics.h"

#include <algorithm>
#include <cmath>

namespace mixtrace::analysis {
namespace {

double relative_error(Nanos sum, const Spread& spread, std::uint64_t count) {
  if (count == 0 || sum < count) return 0;
  // In integers as far as possible: the two terms are nearly equal when calls are alike.
  const __uint128_t square = __uint128_t{sum} * sum;
  const __uint128_t whole_part = spread.sum_of_squares - square / count;
  const auto n = static_cast<double>(count);
  const double scatter = static_cast<double>(whole_part) - static_cast<double>(square % count) / n;
  const Nanos average = sum / count;
  return scatter <= 0 ? 0 : 100 * std::sqrt(scatter) / n / static_cast<double>(average);
}

}  // namespace

void SampledTime::merge(const SampledTime& other) {
  total += other.total;
  self += other.self;
  moved += other.moved;
  system += other.system;
  samples += other.samples;
}

void Statistics::add(const SampledTime& more) {
  SampledTime fitting = more;
  // A report has no self time for an exec that succeeded, though samples may fall into it.
  fitting.moved = std::min(more.moved, self - sampled.self);
  total += fitting.total;
  self = self - fitting.moved + fitting.self;
  sampled.merge(fitting);
}

void Statistics::merge(const Statistics& other) {
  calls += other.calls;
  continuations += other.continuations;
  estimated += other.estimated;
  total += other.total;
  self += other.self;
  off_cpu += other.off_cpu;
  total_spread.merge(other.total_spread);
  self_spread.merge(other.self_spread);
  leftover += other.leftover;
  sampled.merge(other.sampled);
}

double Statistics::total_deviation() const {
  return relative_error(total - sampled.total, total_spread, stretches());
}

double Statistics::self_deviation() const {
  return relative_error(self - sampled.self + sampled.moved, self_spread, stretches());
}

Nanos Statistics::after_moving(Nanos self_time) const {
  if (stretches() == 0) return 0;
  if (sampled.moved == 0) return self_time;
  const Nanos left = self - sampled.self;
  return static_cast<Nanos>(__uint128_t{self_time} * left / (left + sampled.moved));
}

void SampleSummary::add(const Statistics& statistics) {
  const SampledTime& sampled = statistics.sampled;
  const Nanos estimated = sampled.samples > 0 ? sampled.self : 0;  // Short sleeps are measured.
  merge({sampled.samples, statistics.self - estimated, estimated, sampled.moved});
}

void SampleSummary::merge(const SampleSummary& other) {
  samples += other.samples;
  exact += other.exact;
  in_frames += other.in_frames;
  moved += other.moved;
}

double SampleSummary::share() const {
  const Nanos estimated = std::max(in_frames, moved);
  return estimated == 0 ? 0
                        : static_cast<double>(estimated) / static_cast<double>(exact + estimated);
}

// Two standard deviations of a binomial share. At this rate, all of the time would have had
// samples / share() samples, and the nearer a function's share is to a half the more it varies.
double SampleSummary::margin() const {
  if (samples == 0) return 0;
  const double worst = std::min(share(), 0.5);
  return 2 * std::sqrt(worst * (1 - worst) * share() / static_cast<double>(samples));
}

}  // namespace mixtrace::analysis
