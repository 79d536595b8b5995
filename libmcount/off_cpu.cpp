#include "libmcount/off_cpu.h"

#include <sys/resource.h>

#include <algorithm>
#include <ctime>

#include "libmcount/event_log.h"
#include "libmcount/filters.h"
#include "libmcount/process.h"

namespace mixtrace::runtime {
namespace {

// The two clocks are not read at the same instant, so less than this is noise.
constexpr std::uint64_t kLeastNanos = 10'000;

// A reading takes two system calls.
constexpr std::uint64_t kLeastNanosBetweenReadings = 200'000;

OffCpuMeter reading(const Thread& thread, Moment now) {
  rusage usage{};
  system_call(SYS_getrusage, RUSAGE_THREAD, &usage);
  const std::uint64_t nanos = read_nanos(CLOCK_MONOTONIC) - now.cpu_nanos;
  return {now.time + std::max(thread.min_duration / 2, nanos_to_ticks(kLeastNanosBetweenReadings)),
          nanos, static_cast<std::uint64_t>(usage.ru_nvcsw)};
}

}  // namespace

void start_off_cpu_meter(Thread& thread, Moment now) {
  if (process.settings.ticks.measures_time_off_cpu) thread.off_cpu = reading(thread, now);
}

TimeOffCpu read_off_cpu_meter(Thread& thread, Moment now) {
  const OffCpuMeter before = thread.off_cpu;
  if (before.next_reading == kNever) return {};
  thread.off_cpu = reading(thread, now);
  if (thread.off_cpu.nanos < before.nanos + kLeastNanos) return {};
  using enum protocol::SampleKind;
  return {thread.off_cpu.nanos - before.nanos,
          thread.off_cpu.sleeps != before.sleeps ? kAsleep : kPreempted};
}

void log_time_off_cpu(Thread& thread, TimeOffCpu off_cpu, Ticks now) {
  if (off_cpu.nanos == 0 || thread.top == &thread.root || !is_tracing()) return;
  // A call that holds one long stretch need not hold the little bits that came before it.
  const Ticks most_of_it = nanos_to_ticks(off_cpu.nanos - off_cpu.nanos / 8);
  log_sample(thread, before_calls_younger_than(thread, most_of_it, now),
             {static_cast<std::uint16_t>(off_cpu.kind), &off_cpu.nanos, sizeof off_cpu.nanos});
}

}  // namespace mixtrace::runtime
