// The scheduler's and the task events in perf-cpuN.dat.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "trace/uftrace/function_catalog.h"

namespace mixtrace::trace::uftrace {

struct PerfTask {
  struct Name {
    Nanos time = 0;
    std::string text;
  };

  // By time. A switch out is the kEntry of a kOffCpu function, a switch in is a kExit, and the
  // others are markers.
  std::vector<Event> events;
  Payloads payloads;
  std::vector<CpuChange> cpus;    // By time.
  std::vector<Name> names;        // By time.
  Nanos first_time = UINT64_MAX;  // Of any record.
};

struct PerfRecords {
  std::map<std::int32_t, PerfTask> tasks;
  Nanos last_time = 0;  // Of any traced task's record.
  bool damaged = false;
};

// `tids` are sorted; other tasks are left out.
PerfRecords read_perf_records(const std::string& directory, const std::vector<std::int32_t>& tids,
                              FunctionCatalog& catalog);

}  // namespace mixtrace::trace::uftrace
