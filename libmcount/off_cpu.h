// Where perf is forbidden, no event tells that a thread has slept or was pre-empted, and that time
// would count for whichever call was open. So the thread measures it, as the time that has passed
// less its CPU time: at each tick, and at the end of each slow call.
#pragma once

#include "libmcount/look.h"

#pragma GCC visibility push(hidden)
namespace mixtrace::runtime {

struct TimeOffCpu {
  std::uint64_t nanos = 0;
  protocol::SampleKind kind = protocol::SampleKind::kAsleep;
};

void start_off_cpu_meter(Thread& thread, Moment now);

// Since the last reading. Nothing if the meter has not started.
TimeOffCpu read_off_cpu_meter(Thread& thread, Moment now);

// For the innermost open call that is old enough to hold it.
void log_time_off_cpu(Thread& thread, TimeOffCpu off_cpu, Ticks now);

}  // namespace mixtrace::runtime
#pragma GCC visibility pop
