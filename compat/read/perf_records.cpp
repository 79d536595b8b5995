#include "compat/read/perf_records.h"

#include <algorithm>

#include "compat/format/perf_file.h"
#include "compat/read/kernel_records.h"
#include "trace/events.h"
#include "trace/input_file.h"
#include "trace/kernel_events.h"
#include "trace/text_fields.h"

namespace mixtrace::trace::uftrace {
namespace {

constexpr std::uint32_t kMostPayloads = (1 << 24) - 1;

class Gatherer {
 public:
  Gatherer(const std::vector<std::int32_t>& tids, FunctionCatalog& catalog)
      : tids_(tids), catalog_(catalog) {}

  void read_perf_files(const std::string& directory) {
    const std::string prefix = directory + "/";
    bool is_sound = true;
    for (const std::string& name : list_directory(directory).value_or(std::vector<std::string>())) {
      std::string_view rest = name;
      if (!take_prefix(rest, "perf-cpu") || !rest.ends_with(".dat")) continue;
      const std::uint16_t cpu = parse_number<std::uint16_t>(take_until(rest, '.')).value_or(0);
      is_sound &= read_perf_file(prefix + name, [&](const auto& record) { parse(record, cpu); });
    }
    if (!is_sound) records_.gaps.emplace_back("some scheduler records are damaged");
  }

  void read_kernel_files(const std::string& directory) {
    const auto visit = [this](const auto&... event) { add(event...); };
    for (std::string& gap : read_kernel_records(directory, tids_, catalog_, visit)) {
      records_.gaps.push_back(std::move(gap));
    }
  }

  PerfRecords finish() {
    const auto by_time = [](const auto& a, const auto& b) { return a.time < b.time; };
    for (auto& [tid, task] : records_.tasks) {
      std::vector<KernelEvent> events = std::move(events_[tid]);
      std::stable_sort(events.begin(), events.end(), by_time);
      KernelNesting nesting({});
      for (const KernelEvent& event : events) nesting.add(event, task.events);
      std::stable_sort(task.cpus.begin(), task.cpus.end(), by_time);
      std::stable_sort(task.names.begin(), task.names.end(), by_time);
    }
    return std::move(records_);
  }

 private:
  void parse(const PerfRecord& record, std::uint16_t cpu) {
    const std::optional<KernelEvent::Kind> kind = kind_of(record);
    if (!kind || !std::binary_search(tids_.begin(), tids_.end(), record.tid)) return;
    KernelEvent event{.time = record.time, .kind = *kind};
    PerfTask& task = records_.tasks[record.tid];
    task.first_time = std::min(task.first_time, record.time);
    if (event.is_switch()) task.cpus.push_back({record.time, cpu});
    if (record.type == PERF_RECORD_COMM)
      task.names.push_back({record.time, std::string(record.name)});
    // The start of a task, and its renaming by exec, count as outside all calls.
    const bool is_start = *kind == KernelEvent::kTaskNew || *kind == KernelEvent::kExec;
    if (is_start && !catalog_.options().events_outside_calls) return;
    if (*kind == KernelEvent::kSwitchIn) {
      task.first_switch_in = std::min(task.first_switch_in, record.time);
    } else {
      event.function = catalog_.pseudo_function(kEventModule, scheduler_function(*kind));
    }
    add(record.tid, event, record.name);
  }

  void add(std::int32_t tid, KernelEvent event, std::string_view text) {
    if (!text.empty()) {
      const std::uint32_t payload = add_text(records_.tasks[tid].payloads, text);
      event.payload = payload <= kMostPayloads ? payload : 0;
    }
    records_.tasks.try_emplace(tid);
    events_[tid].push_back(event);
    records_.last_time = std::max(records_.last_time, event.time);
  }

  const std::vector<std::int32_t>& tids_;
  FunctionCatalog& catalog_;
  PerfRecords records_;
  std::map<std::int32_t, std::vector<KernelEvent>> events_;
};

}  // namespace

PerfRecords read_perf_records(const std::string& directory, const RecordingInfo& info,
                              FunctionCatalog& catalog) {
  Gatherer gatherer(info.tids, catalog);
  if (info.has_perf_records) gatherer.read_perf_files(directory);
  if (info.has_kernel_records) gatherer.read_kernel_files(directory);
  return gatherer.finish();
}

}  // namespace mixtrace::trace::uftrace
