#include "trace/uftrace/perf_records.h"

#include <linux/perf_event.h>

#include <algorithm>

#include "trace/events.h"
#include "trace/input_file.h"
#include "trace/text_fields.h"
#include "trace/uftrace/perf_file.h"

namespace mixtrace::trace::uftrace {
namespace {

// uftrace's ids, which its views show in place of an address.
constexpr std::uint64_t kSchedOut = 200002;
constexpr std::uint64_t kTaskNew = 200004;
constexpr std::uint64_t kTaskExit = 200005;
constexpr std::uint64_t kPreempted = 200007;

class PerfParser {
 public:
  PerfParser(const std::vector<std::int32_t>& tids, FunctionCatalog& catalog, PerfRecords& records)
      : tids_(tids), catalog_(catalog), records_(records) {}

  void parse_file(const std::string& path, std::uint32_t cpu) {
    cpu_ = cpu;
    records_.damaged |= !read_perf_file(path, [&](const PerfRecord& record) { parse(record); });
  }

 private:
  void parse(const PerfRecord& record) {
    const std::int32_t tid = record.tid;
    if (!is_traced(tid)) return;
    PerfTask& task = records_.tasks[tid];
    task.first_time = std::min(task.first_time, record.time);
    // The start of a task, and its renaming by exec, count as outside all calls.
    const bool keeps_starts = catalog_.options().events_outside_calls;
    if (record.type == PERF_RECORD_SWITCH) {
      add(tid, switch_event(record.flags, record.time));
      task.cpus.push_back({record.time, cpu_});
    } else if (record.type == PERF_RECORD_FORK && keeps_starts) {
      const FunctionId marker = catalog_.event(kTaskNew, "linux:task-new");
      add(tid, {record.time, index_of(marker), EventKind::kMarker});
    } else if (record.type == PERF_RECORD_EXIT) {
      const FunctionId marker = catalog_.event(kTaskExit, "linux:task-exit");
      add(tid, {record.time, index_of(marker), EventKind::kMarker});
    } else if (record.type == PERF_RECORD_COMM) {
      const std::string name(record.name);
      task.names.push_back({record.time, name});
      if ((record.flags & PERF_RECORD_MISC_COMM_EXEC) != 0 && !keeps_starts) return;
      const FunctionId marker = catalog_.event(kTaskNameEvent, "linux:task-name");
      std::string payload;
      append_value(payload, {.format = ValueFormat::kString, .bytes = name});
      add(tid, {record.time, index_of(marker), EventKind::kMarker, task.payloads.add(payload)});
    }
  }

  Event switch_event(std::uint16_t flags, Nanos time) {
    if ((flags & PERF_RECORD_MISC_SWITCH_OUT) == 0) return {time, 0, EventKind::kExit};
    const FunctionId function =
        (flags & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT) != 0
            ? catalog_.event(kPreempted, "linux:schedule (pre-empted)", FunctionKind::kOffCpu)
            : catalog_.event(kSchedOut, "linux:schedule", FunctionKind::kOffCpu);
    return {time, index_of(function), EventKind::kEntry};
  }

  bool is_traced(std::int32_t tid) const {
    return std::binary_search(tids_.begin(), tids_.end(), tid);
  }

  void add(std::int32_t tid, const Event& event) {
    records_.tasks[tid].events.push_back(event);
    records_.last_time = std::max(records_.last_time, event.time);
  }

  const std::vector<std::int32_t>& tids_;
  FunctionCatalog& catalog_;
  PerfRecords& records_;
  std::uint32_t cpu_ = 0;
};

}  // namespace

PerfRecords read_perf_records(const std::string& directory, const std::vector<std::int32_t>& tids,
                              FunctionCatalog& catalog) {
  PerfRecords records;
  PerfParser parser(tids, catalog, records);
  const std::string prefix = directory + "/";
  for (const std::string& name : list_directory(directory).value_or(std::vector<std::string>())) {
    std::string_view rest = name;
    if (!take_prefix(rest, "perf-cpu") || !rest.ends_with(".dat")) continue;
    parser.parse_file(prefix + name,
                      parse_number<std::uint16_t>(take_until(rest, '.')).value_or(0));
  }
  const auto by_time = [](const auto& a, const auto& b) { return a.time < b.time; };
  for (auto& [tid, task] : records.tasks) {
    std::stable_sort(task.events.begin(), task.events.end(), by_time);
    std::stable_sort(task.cpus.begin(), task.cpus.end(), by_time);
    std::stable_sort(task.names.begin(), task.names.end(), by_time);
  }
  return records;
}

}  // namespace mixtrace::trace::uftrace
