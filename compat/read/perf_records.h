// What the kernel told of each task: the events in perf-cpuN.dat, with those of kernel_records.h.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "compat/read/function_catalog.h"

namespace mixtrace::trace::uftrace {

struct PerfTask {
  struct Name {
    Nanos time = 0;
    std::string text;
  };

  // By time, and nested. A stretch off the CPU is a call of a kOffCpu function.
  std::vector<Event> events;
  Payloads payloads;
  std::vector<CpuChange> cpus;    // By time.
  std::vector<Name> names;        // By time.
  Nanos first_time = UINT64_MAX;  // Of any record.
  Nanos first_switch_in = UINT64_MAX;
};

struct PerfRecords {
  std::map<std::int32_t, PerfTask> tasks;
  Nanos last_time = 0;  // Of any traced task's record.
  std::vector<std::string> gaps;
};

// Tasks that `info` does not list are left out.
PerfRecords read_perf_records(const std::string& directory, const RecordingInfo& info,
                              FunctionCatalog& catalog);

}  // namespace mixtrace::trace::uftrace
