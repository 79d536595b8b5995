// Where uftrace shows its own recordings in a way that we would not choose.
//
// A recording of uftrace must look here as it does there, so its reader in compat/ fills this in,
// and the analyses follow it. For a trace in our own format every field keeps its default.
#pragma once

#include <map>
#include <optional>

#include "trace/model.h"

namespace mixtrace::trace {

struct UftraceOddities {
  // The time from which replay's `elapsed` field counts. We count from the first record.
  std::optional<Nanos> elapsed_origin;
  // Where report and graph end a thread's open calls, for threads on which that is after their own
  // end. The task's own time still ends with the thread.
  std::map<StreamId, Nanos> open_calls_end;
  // The recording's -t does not hide short stretches off the CPU.
  bool shows_short_stretches_off_cpu = false;
  // `graph --task` lists siblings as task.txt does, which need not be the order of their creation.
  bool lists_tasks_as_recorded = false;

  // 0 if the calls end with their thread.
  Nanos end_of_open_calls(StreamId stream) const {
    const auto found = open_calls_end.find(stream);
    return found != open_calls_end.end() ? found->second : 0;
  }
};

}  // namespace mixtrace::trace
