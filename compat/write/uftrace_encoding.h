// The model in the terms of uftrace's format, for the raw dump and for `dump --uftrace`.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "compat/format/format.h"
#include "trace/reader.h"
#include "trace/values.h"

namespace mixtrace::compat {

// The ids of the events that uftrace takes from perf.
enum PerfEventId : std::uint32_t {
  kSchedInEvent = 200001,
  kSchedOutEvent = 200002,
  kTaskNewEvent = 200004,
  kTaskExitEvent = 200005,
  kPreemptedEvent = 200007,
};

constexpr bool is_perf_event(std::uint64_t id) { return id >= kSchedInEvent && id <= 200008; }
std::string_view perf_event_name(std::uint64_t id);

// The event that an entry or exit of a kOffCpu function stands for.
std::uint32_t switch_event(const trace::Function& off_cpu, bool is_entry);

// uftrace cuts a path at its first blank, so those become underscores.
std::string usable_path(const std::string& path);

struct EncodedValues {
  std::string bytes;  // Each value is padded to a multiple of 4.
  std::string specs;  // "arg1/s,fparg1/64", which a reader needs in order to take them apart.
};

// Values of formats that uftrace lacks become strings.
EncodedValues encode_values(const std::vector<trace::Value>& values, bool is_result);
// Without the length that precedes it.
std::string encode_event_data(std::string_view payload);

// The file `info`.
struct UftraceInfo {
  trace::uftrace::InfoHeader header;
  std::string text;
};

// `features` are those that only the records tell. Signatures are to be in the .dbg files.
UftraceInfo make_uftrace_info(const trace::Metadata& metadata,
                              const std::vector<std::int32_t>& tids, std::uint64_t features);

// task.txt's lines for the sessions and tasks, in time order.
struct TaskLine {
  enum Kind { kSession, kThread, kFork } kind = kSession;
  trace::Nanos time = 0;
  std::int32_t id = 0;     // The session's or the child's pid, or the tid.
  std::int32_t owner = 0;  // The thread's process, or the child's parent.
  const trace::Session* session = nullptr;
};
std::vector<TaskLine> task_lines(const trace::Metadata& metadata);

}  // namespace mixtrace::compat
