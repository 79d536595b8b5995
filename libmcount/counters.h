// What the trigger read= samples.
#pragma once

#include "libmcount/state.h"
#include "protocol/capture.h"

#pragma GCC visibility push(hidden)
namespace mixtrace::runtime {

struct Sample {
  std::uint32_t count = 0;  // 0 if the counters cannot be read.
  std::uint64_t values[3] = {};
};

// Those of a call's entry. They stay with its frame.
struct Samples {
  int tid;
  Sample sets[protocol::kCounterSetCount];
};

// A perf event. The program may close its descriptor and reuse the number, so each use checks.
struct Counter {
  int fd;
  std::uint64_t id;  // 0 if it is not open.
};

// A thread's hardware counters, which come in pairs. All zero at first.
struct CounterGroups {
  Counter pairs[protocol::kCounterSetCount][2];
  bool refused[protocol::kCounterSetCount];
};

Sample read_counters(CounterGroups& groups, protocol::CounterSet set);
void close_groups(CounterGroups& groups);

}  // namespace mixtrace::runtime
#pragma GCC visibility pop
