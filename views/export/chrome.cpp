// The Trace Event Format of chrome://tracing and Perfetto, with uftrace's keys in uftrace's order.
#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <ctime>
#include <string>
#include <vector>

#include "analysis/function_names.h"
#include "analysis/unique_ids.h"
#include "analysis/value_text.h"
#include "trace/events.h"
#include "views/common/escape.h"
#include "views/common/format.h"
#include "views/common/steps.h"
#include "views/export/dump.h"

namespace mixtrace::views {
namespace {

using analysis::Step;

// As uftrace has it: when the recording was last written.
std::string recorded_time(const std::string& directory, const trace::RecordingStart& start) {
  struct stat status {};
  char text[64] = {};
  if (::stat((directory + "/info").c_str(), &status) != 0 ||
      ::ctime_r(&status.st_mtime, text) == nullptr) {
    return start.date;
  }
  return {text, std::string_view(text).find('\n')};
}

std::string rank_label(std::int32_t rank) {
  return rank == trace::kNoRank ? "" : fmt::format("rank {} ", rank);
}

class ChromeWriter {
 public:
  ChromeWriter(const analysis::Scope& scope, const DumpConfig& config, Output& out)
      : scope_(scope),
        config_(config),
        out_(out),
        names_(scope.metadata(), scope.demangle()),
        ids_(scope.metadata()),
        labels_(scope.metadata().functions.size()),
        offset_(static_cast<trace::Nanos>(scope.metadata().start.utc_offset) * 1'000'000'000) {
    for (const trace::Stream& stream : scope.metadata().streams) {
      threads_.push_back("\"," + ids_text(stream) + ',');
    }
    out_.write("{\"traceEvents\":[");
    for (const analysis::Task& task : analysis::list_tasks(scope.metadata())) {
      name_process(ids_.of(task.rank, task.tid),
                   fmt::format("{}[{}] {}", rank_label(task.rank), task.tid, task.name));
    }
  }

  void write(const Step& step) {
    if (step.kind == Step::kExit && is_left_open(step.ending)) {
      unfinished_.emplace_back(step).payload = {};
    } else if (step.kind == Step::kEntry || step.kind == Step::kExit) {
      write_edge(step);
    } else if (step.kind == Step::kLost) {
      start_row(step, 'i');
      out_.write(
          fmt::format(R"("name":"LOST records","s":"t","args":{{"count":{}}}}})", step.lost));
    } else if (step.kind == Step::kMarker &&
               scope_.function(step.function).address == trace::kTaskNameEvent) {
      rename(step);
    }
  }

  void finish() {
    std::stable_sort(unfinished_.begin(), unfinished_.end(), [&](const Step& a, const Step& b) {
      return scope_.stream(a.stream).tid < scope_.stream(b.stream).tid;
    });
    for (const Step& step : unfinished_) write_edge(step);
    const trace::RecordingStart& start = scope_.metadata().start;
    out_.write(fmt::format(
        "\n], \"displayTimeUnit\": \"ns\", \"metadata\": {{\n\"version\":\"uftrace {}\",\n"
        "\"recorded_time\":\"{}\",\n\"command_line\":\"{}\"\n}} }}\n",
        json_text(start.version), json_text(recorded_time(config_.directory, start)),
        json_text(start.command_line)));
  }

 private:
  struct Label {
    std::string name;      // With its key. Empty until it is needed.
    std::string at_entry;  // Members of "args".
  };

  const Label& label_of(trace::FunctionId id) {
    Label& label = labels_[trace::index_of(id)];
    if (!label.name.empty()) return label;
    const trace::Function& function = scope_.function(id);
    std::string_view name = names_.of(id);
    if (function.kind == trace::FunctionKind::kOffCpu && name.ends_with("(pre-empted)")) {
      name = "linux:schedule";
      label.at_entry = R"("pre-empted":true)";
    } else if (config_.srcline && !function.file.empty()) {
      label.at_entry = fmt::format(R"("srcline":"{}:{}")", json_text(function.file), function.line);
    }
    label.name = fmt::format(R"("name":"{}")", json_text(name));
    return label;
  }

  std::string ids_text(const trace::Stream& stream) const {
    std::string pid = fmt::format("\"pid\":{}", ids_.of(stream.rank, stream.pid));
    if (stream.tid == stream.pid) return pid;
    return fmt::format("{},\"tid\":{}", pid, ids_.of(stream.rank, stream.tid));
  }

  std::string_view separator() { return std::exchange(is_first_, false) ? "\n" : ",\n"; }

  // Up to the name.
  void start_row(const Step& step, char phase) {
    const std::string& thread = threads_[index_of(step.stream)];
    const trace::Nanos time = step.time + offset_;
    char* to = out_.reserve(thread.size() + 2 * kLongestNumber);
    to = put_decimal(put_text(put_text(to, separator()), "{\"ts\":"), time / 1000);
    char* const point = to;
    to = put_decimal(to, 1000 + time % 1000);  // The point takes the place of the leading 1.
    *point = '.';
    to = put_text(to, ",\"ph\":\"");
    *to++ = phase;
    out_.commit(put_text(to, thread));
  }

  void write_edge(const Step& step) {
    const bool is_entry = step.kind == Step::kEntry;
    const Label& label = label_of(step.function);
    start_row(step, is_entry ? 'B' : 'E');
    out_.write(label.name);
    const bool is_estimate = is_entry && step.is_start_estimated;
    if (step.payload.empty() && !is_estimate && (!is_entry || label.at_entry.empty())) {
      return out_.write("}");
    }

    std::string members = is_entry ? label.at_entry : "";
    if (is_estimate) members.append(members.empty() ? "" : ",").append(R"("estimated_start":true)");
    const std::string values =
        config_.arguments ? json_text(analysis::values_text(step.payload, scope_.demangle())) : "";
    if (!values.empty()) {
      if (!members.empty()) members += ',';
      members += is_entry ? "\"arguments\":\"(" + values + ")\"" : "\"retval\":\"" + values + '"';
    }
    out_.write(members.empty() ? "}" : ",\"args\":{" + members + "}}");
  }

  void write_name(std::string_view ids, std::string_view kind, std::string_view name) {
    out_.write(fmt::format(R"({}{{"ts":0,"ph":"M",{},"name":"{}","args":{{"name":"{}"}}}})",
                           separator(), ids, kind, json_text(name)));
  }

  void name_process(std::int32_t pid, std::string_view name) {
    write_name(fmt::format("\"pid\":{}", pid), "process_name", name);
    write_name(fmt::format("\"pid\":{}", pid), "thread_name", name);
  }

  void rename(const Step& step) {
    const trace::Stream& stream = scope_.stream(step.stream);
    const std::vector<trace::Value> values = trace::values_of(step.payload);
    const std::string_view name = values.empty() ? stream.name : values.front().bytes;
    if (stream.tid == stream.pid) {
      name_process(ids_.of(stream.rank, stream.pid), rank_label(stream.rank).append(name));
    } else {
      write_name(ids_text(stream), "thread_name", fmt::format("[{}] {}", stream.tid, name));
    }
  }

  const analysis::Scope& scope_;
  const DumpConfig& config_;
  Output& out_;
  analysis::FunctionNames names_;
  const analysis::UniqueIds ids_;
  std::vector<Label> labels_;         // By function.
  std::vector<std::string> threads_;  // By stream: what stands between phase and name.
  const trace::Nanos offset_;
  std::vector<Step> unfinished_;
  bool is_first_ = true;
};

}  // namespace

void dump_chrome(const trace::Reader& reader, const DumpConfig& config, Output& out) {
  const analysis::Scope scope(reader, config.selection);
  ChromeWriter writer(scope, config, out);
  const Shown shown = for_each_step(scope, out, [&](const Step& step) { writer.write(step); });
  writer.finish();
  finish_view(scope, shown, out);
}

}  // namespace mixtrace::views
