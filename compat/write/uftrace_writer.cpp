#include "compat/write/uftrace_writer.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <cerrno>
#include <map>
#include <string>
#include <vector>

#include "analysis/unique_ids.h"
#include "compat/format/perf_file.h"
#include "compat/write/uftrace_encoding.h"
#include "compat/write/uftrace_modules.h"
#include "trace/events.h"
#include "trace/kernel_events.h"
#include "trace/text_fields.h"
#include "utils/error.h"
#include "utils/files.h"
#include "utils/text.h"
#include "utils/written_file.h"

namespace mixtrace::compat {
namespace {

using analysis::Ending;
using analysis::Step;
using trace::bytes_of;
using trace::uftrace::FeatureBit;
using trace::uftrace::Record;

constexpr std::size_t kBufferedBytes = std::size_t{16} << 20;  // For all files together.
constexpr std::size_t kLargestPayload = 1020;

void pad(std::string& bytes, std::size_t start) {
  bytes.resize(start + (bytes.size() - start + 7) / 8 * 8);
}

// Before its first switch, a thread runs where that switch is.
std::uint32_t cpu_at(const std::vector<trace::CpuChange>& changes, trace::Nanos time) {
  if (changes.empty()) return 0;
  return std::partition_point(changes.begin() + 1, changes.end(),
                              [&](const auto& change) { return change.time <= time; })[-1]
      .cpu;
}

class UftraceWriter {
 public:
  UftraceWriter(const analysis::Scope& scope, const WriteOptions& options)
      : scope_(scope),
        metadata_(scope.metadata()),
        options_(options),
        ids_(metadata_),
        modules_(metadata_),
        task_of_stream_(metadata_.streams.size()) {
    append_to_file("default.opts", {});  // Marks the directory as a trace from the start.
    for (const analysis::Task& task : scope.tasks()) {
      const std::int32_t tid = ids_.of(task.rank, task.tid);
      Task& state = tasks_[tid];
      state.tid = tid;
      state.pid = ids_.of(task.rank, task.pid);
      for (const trace::StreamId stream : task.streams) task_of_stream_[index_of(stream)] = &state;
      const trace::SessionId last = scope.stream(task.streams.back()).session;
      if (task.name != file_name(metadata_.sessions[index_of(last)].executable)) {
        add_name(state, metadata_.sessions.front().start, task.name, PERF_RECORD_MISC_COMM_EXEC);
      }
    }
  }

  void write(const Step& step) {
    Task& task = *task_of_stream_[index_of(step.stream)];
    const trace::Function& function = scope_.function(step.function);
    const std::size_t before = task.bytes.size();
    task.cpu = cpu_at(scope_.stream(step.stream).cpus, step.time);
    if (step.kind == Step::kLost) {
      task.bytes += bytes_of(Record::make(step.time, Record::kLost, false, 0, step.lost));
    } else if (step.kind == Step::kMarker) {
      add_marker(task, step, function);
    } else if (function.kind == trace::FunctionKind::kOffCpu) {
      add_switch(task, step, function);
    } else if (has_record(task, step, function)) {
      add_call(task, step);
    }
    buffered_ += task.bytes.size() - before;
    if (buffered_ >= kBufferedBytes) flush();
  }

  void finish() {
    flush();
    std::vector<std::int32_t> tids;
    for (const auto& [tid, task] : tasks_) {
      tids.push_back(tid);
      append_to_file(fmt::format("{}.dat", tid), {});
    }
    const auto add_file = [&](const std::string& name, const std::string& content) {
      if (!content.empty()) append_to_file(name, content);
    };
    add_file("task.txt", task_text());
    modules_.write_files(add_file);
    add_file("events.txt", event_lines_);
    add_file("extern.dat", external_lines_);
    add_file("note.txt", note_text());
    UftraceInfo info = make_uftrace_info(metadata_, tids, features_);
    info.header.max_depth =
        std::clamp<std::uint32_t>(deepest_ + 1, info.header.max_depth, UINT16_MAX);
    add_file("info", std::string(bytes_of(info.header)) + info.text);
  }

  std::vector<std::string> omissions() const {
    std::vector<std::string> texts;
    if (dropped_values_ > 0) {
      texts.push_back(fmt::format(
          "the values of {} are left out: uftrace's format takes one signature for each function, "
          "and at most 1020 bytes",
          count_of(dropped_values_, "record")));
    }
    if (dropped_fields_ > 0) {
      texts.push_back(fmt::format(
          "the fields of {} are left out: uftrace reads those only from the kernel's own pages",
          count_of(dropped_fields_, "tracepoint event")));
    }
    if (dropped_events_ > 0) {
      texts.push_back(
          fmt::format("left out {} of -W var: or of callsite, which uftrace 0.13 refuses",
                      count_of(dropped_events_, "event")));
    }
    return texts;
  }

 private:
  struct Task {
    std::int32_t tid = 0, pid = 0;
    std::uint32_t cpu = 0;
    std::string bytes;  // Not yet in its file.
    bool has_set_jump = false;
    bool is_leaving = false;  // Its frames end without records, by longjmp or exec.
    Ending last_ending = Ending::kReturned;
  };

  void append_to_file(const std::string& name, std::string_view bytes) const {
    const std::string path = options_.directory + '/' + std::string(file_name(name));
    const UniqueFd file(::open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666));
    if (!file || !write_all(file.get(), bytes) || !is_fully_written(file.get()))
      throw Error("cannot write " + path, errno_text(errno));
  }

  void flush() {
    for (auto& [tid, task] : tasks_) {
      if (!task.bytes.empty()) append_to_file(fmt::format("{}.dat", tid), task.bytes);
      task.bytes = std::string();
    }
    for (const auto& [cpu, bytes] : std::exchange(perf_bytes_, {})) {
      append_to_file(fmt::format("perf-cpu{}.dat", cpu), bytes);
    }
    buffered_ = 0;
  }

  // uftrace infers from the names longjmp and exec that frames end. Where those calls are not in
  // the trace, the frames get exits.
  static bool has_record(Task& task, const Step& step, const trace::Function& function) {
    if (step.kind == Step::kLanding) return std::exchange(task.is_leaving, false);
    if (step.kind == Step::kEntry) {
      task.has_set_jump |= function.symbol.ends_with("setjmp");
      task.is_leaving = false;
      task.last_ending = Ending::kReturned;
      return step.origin != analysis::Origin::kForked;
    }
    if (std::exchange(task.last_ending, step.ending) != step.ending) {
      const bool is_jump = function.kind == trace::FunctionKind::kLibraryCall &&
                           function.symbol.find("longjmp") != std::string::npos;
      task.is_leaving = is_left_open(step.ending) ||
                        (step.ending == Ending::kReplaced && analysis::is_exec(function)) ||
                        (step.ending == Ending::kAbandoned && is_jump && task.has_set_jump);
    }
    return !task.is_leaving;
  }

  void add_call(Task& task, const Step& step) {
    const bool is_result = step.kind != Step::kEntry;
    const std::string values = step.payload.empty() ? "" : encoded_values(step, is_result);
    const std::uint64_t address =
        modules_.address_of(step.function, scope_.stream(step.stream).session, step.time);
    deepest_ = std::max(deepest_, step.depth);
    if (!is_result && step.is_start_estimated) estimated_starts_++;
    task.bytes += bytes_of(Record::make(step.time, is_result ? Record::kExit : Record::kEntry,
                                        !values.empty(), step.depth, address));
    if (!values.empty()) task.bytes += values;
  }

  std::string encoded_values(const Step& step, bool is_result) {
    if (trace::call_site_of(step.payload)) dropped_events_++;
    const std::vector<trace::Value> values = trace::values_of(step.payload);
    for (const trace::Value& value : values) {
      if (value.format != trace::ValueFormat::kPointer || value.name.empty()) continue;
      modules_.name_address(scope_.stream(step.stream).session, value.as_unsigned(), value.name);
    }
    EncodedValues encoded = encode_values(values, is_result);
    if (!options_.has_values || encoded.bytes.empty()) return {};
    if (encoded.bytes.size() > kLargestPayload ||
        !modules_.agree_on_specs(step.function, is_result, encoded.specs)) {
      dropped_values_++;
      return {};
    }
    features_ |= mask_of(is_result ? FeatureBit::kResults : FeatureBit::kArguments) |
                 mask_of(FeatureBit::kDebugInfo);
    pad(encoded.bytes, 0);
    return std::move(encoded.bytes);
  }

  void add_marker(Task& task, const Step& step, const trace::Function& marker) {
    const bool is_event = metadata_.modules[index_of(marker.module)].path == trace::kEventModule;
    const std::uint64_t id = is_event ? marker.address : 0;
    const std::string data = encode_event_data(step.payload);
    if (id == trace::kExternalEvent) {
      external_lines_ += fmt::format("{} {}\n", trace::seconds_text(step.time), printable(data));
    } else if (id == trace::kTaskNameEvent) {
      add_name(task, step.time, data, 0);
    } else if (id == kTaskExitEvent || id == kTaskNewEvent) {
      const trace::uftrace::PerfTaskChange change{task.pid, task.pid, task.tid, task.pid,
                                                  step.time};
      add_perf_record(task, step.time, id == kTaskExitEvent ? PERF_RECORD_EXIT : PERF_RECORD_FORK,
                      0, bytes_of(change));
    } else if (id == trace::kWatchVariableEvent) {
      dropped_events_++;
    } else if (id >= trace::kCounterSets[0].read_id && id <= trace::kWatchCpuEvent) {
      const std::size_t start = task.bytes.size();
      task.bytes += bytes_of(Record::make(step.time, Record::kEvent, !data.empty(), 0, id));
      if (data.empty()) return;
      task.bytes.append(bytes_of(static_cast<std::uint16_t>(data.size())))
          .append(data, 0, UINT16_MAX);
      pad(task.bytes, start);
    } else {
      if (is_event && trace::is_tracepoint(marker) && !data.empty()) dropped_fields_++;
      task.bytes += bytes_of(Record::make(step.time, Record::kEvent, false, 0, probe_id(marker)));
    }
  }

  // Any other marker passes for an SDT probe.
  std::uint64_t probe_id(const trace::Function& marker) {
    const auto [entry, is_new] =
        probe_ids_.try_emplace(marker.symbol, trace::kFirstProbeEvent + probe_ids_.size());
    if (is_new) {
      const bool has_provider = marker.symbol.find(':') != std::string::npos;
      event_lines_ += fmt::format("EVENT: {} {}{}\n", entry->second,
                                  has_provider ? "" : "mark:", usable_path(marker.symbol));
      features_ |= mask_of(FeatureBit::kEvents);
    }
    return entry->second;
  }

  void add_switch(const Task& task, const Step& step, const trace::Function& function) {
    if (step.kind == Step::kExit && step.ending != Ending::kReturned) return;
    const std::uint32_t id = switch_event(function, step.kind == Step::kEntry);
    const std::uint16_t flags = (id != kSchedInEvent ? PERF_RECORD_MISC_SWITCH_OUT : 0) |
                                (id == kPreemptedEvent ? PERF_RECORD_MISC_SWITCH_OUT_PREEMPT : 0);
    add_perf_record(task, step.time, PERF_RECORD_SWITCH, flags, {});
  }

  void add_name(const Task& task, trace::Nanos time, std::string_view name, std::uint16_t flags) {
    constexpr std::size_t kLongestName = 15;
    std::string body(bytes_of(task.pid));
    body.append(bytes_of(task.tid)).append(name.substr(0, kLongestName)).push_back('\0');
    pad(body, 0);
    add_perf_record(task, time, PERF_RECORD_COMM, flags, body);
  }

  void add_perf_record(const Task& task, trace::Nanos time, std::uint32_t type, std::uint16_t flags,
                       std::string_view body) {
    const trace::uftrace::PerfTrailer trailer{task.pid, task.tid, time};
    const perf_event_header header{
        type, flags, static_cast<std::uint16_t>(sizeof header + body.size() + sizeof trailer)};
    perf_bytes_[task.cpu].append(bytes_of(header)).append(body).append(bytes_of(trailer));
    buffered_ += header.size;
    features_ |= mask_of(FeatureBit::kPerfEvents);
  }

  std::string task_text() const {
    std::string text;
    for (const TaskLine& line : task_lines(metadata_)) {
      const trace::Session& session = *line.session;
      const std::string time = trace::seconds_text(line.time);
      const std::int32_t id = ids_.of(session.rank, line.id);
      const std::int32_t owner = ids_.of(session.rank, line.owner);
      if (line.kind == TaskLine::kSession) {
        text += fmt::format("SESS timestamp={} pid={} sid={} exename=\"{}\"\n", time, id,
                            printable(session.name), usable_path(session.executable));
        text += modules_.late_libraries(session, id);
      } else if (line.kind == TaskLine::kFork) {
        text += fmt::format("FORK timestamp={} pid={} ppid={}\n", time, id, owner);
      } else {
        text += fmt::format("TASK timestamp={} tid={} pid={}\n", time, id, owner);
      }
    }
    return text;
  }

  // What the format has no place for.
  std::string note_text() const {
    std::string text = metadata_.user_note;
    if (!text.empty() && !text.ends_with('\n')) text += '\n';
    text += options_.note;
    if (estimated_starts_ > 0) {
      text += fmt::format("the start time is an estimate for {}\n",
                          count_of(estimated_starts_, "call"));
    }
    for (const std::string& gap : scope_.reader().gaps()) text += printable(gap) + '\n';
    for (const std::string& report : metadata_.crash_reports)
      text += printable(report, true) + '\n';
    return text;
  }

  const analysis::Scope& scope_;
  const trace::Metadata& metadata_;
  const WriteOptions& options_;
  const analysis::UniqueIds ids_;
  UftraceModules modules_;
  std::map<std::int32_t, Task> tasks_;  // By thread id.
  std::vector<Task*> task_of_stream_;
  std::map<std::uint32_t, std::string> perf_bytes_;  // By CPU.
  std::size_t buffered_ = 0;
  std::map<std::string, std::uint64_t> probe_ids_;
  std::string event_lines_, external_lines_;
  std::uint64_t features_ = 0;
  std::uint32_t deepest_ = 0;
  std::uint64_t estimated_starts_ = 0;
  std::uint64_t dropped_values_ = 0, dropped_events_ = 0, dropped_fields_ = 0;
};

}  // namespace

std::vector<std::string> write_uftrace(const analysis::Scope& scope, const WriteOptions& options,
                                       const StepSource& for_each_step) {
  UftraceWriter writer(scope, options);
  for_each_step([&](const Step& step) { writer.write(step); });
  writer.finish();
  return writer.omissions();
}

}  // namespace mixtrace::compat
