#include "libmcount/cost_sampling.h"

#include <ctime>

#include "libmcount/process.h"
#include "libmcount/resting.h"

namespace mixtrace::runtime {
namespace {

using protocol::kCallsPerSample;

// As the fast hooks would have decided. The rare readings of a quiet exit are left out.
int readings_for(const Thread& thread, SiteInfo callee) {
  if (thread.min_duration == 0 || !machine::kHasQuietHooks) return 2;
  const bool is_in_debt = thread.credit + thread.top->info.quietness < protocol::kLoudCost;
  return (is_in_debt ? 1 : 0) + (callee.quietness == 0 ? 1 : 0);
}

}  // namespace

void CostSample::take(SiteInfo callee) {
  const bool is_from_fast_hook = thread_.until_sample < -1;
  // An even pace could fall in step with a loop, and see only one of its calls.
  thread_.sample_seed = thread_.sample_seed * 1664525 + 1013904223;
  is_trial_ = process.settings.ticks.may_rest;
  const std::uint32_t pace = is_trial_ ? kCallsPerTrial : kCallsPerSample;
  thread_.until_sample = static_cast<std::int32_t>(pace / 2 + (thread_.sample_seed >> 20) % pace);
  if ((thread_.sample_seed >> 8) % kCallsPerSample >= pace) return;
  if (is_from_fast_hook) {
    protocol::FunctionSamples& samples = thread_.ring->costs.of(function_);
    samples.fast++;
    samples.readings += readings_for(thread_, callee);
  } else {
    began_ = read_clock();
  }
}

void CostSample::finish() {
  const Ticks now = read_clock();
  // A wait for the recorder or for a CPU would otherwise count for all the calls of the sample.
  const Ticks longest = rough_ticks(/*microseconds=*/10);
  protocol::FunctionSamples& samples = thread_.ring->costs.of(function_);
  samples.slow++;
  if (now - began_ < longest) samples.slow_ticks += now - began_;
}

// The recording's clock is not known before the first request.
Stopwatch::Stopwatch(Sum sum) : sum_(sum), began_(read_nanos(CLOCK_MONOTONIC)) {}

Stopwatch::~Stopwatch() {
  if (process.control != nullptr) process.control->*sum_ += read_nanos(CLOCK_MONOTONIC) - began_;
}

}  // namespace mixtrace::runtime
