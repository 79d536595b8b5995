// The perf events behind read=pmu-*. The recorder tries them first, so that it can say why not.
#pragma once

#include <linux/perf_event.h>

#include "protocol/capture.h"

namespace mixtrace::protocol {

// `member` is 0 or 1. Only user code is counted, which needs the least privilege.
inline void describe_counter(CounterSet set, int member, perf_event_attr& zeroed) {
  constexpr perf_hw_id kEvents[][2] = {
      {PERF_COUNT_HW_CPU_CYCLES, PERF_COUNT_HW_INSTRUCTIONS},
      {PERF_COUNT_HW_CACHE_REFERENCES, PERF_COUNT_HW_CACHE_MISSES},
      {PERF_COUNT_HW_BRANCH_INSTRUCTIONS, PERF_COUNT_HW_BRANCH_MISSES}};
  zeroed.type = PERF_TYPE_HARDWARE;
  zeroed.size = sizeof zeroed;
  zeroed.config = kEvents[set - kCycles][member];
  zeroed.read_format = PERF_FORMAT_GROUP;
  zeroed.exclude_kernel = 1;
  zeroed.exclude_hv = 1;
}

}  // namespace mixtrace::protocol
