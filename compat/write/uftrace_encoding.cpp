#include "compat/write/uftrace_encoding.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "analysis/value_text.h"
#include "trace/events.h"
#include "trace/text_fields.h"
#include "utils/text.h"

namespace mixtrace::compat {
namespace {

using trace::ValueFormat;
using trace::uftrace::FeatureBit;
using trace::uftrace::SectionBit;

void append_string(std::string& bytes, std::string_view text) {
  bytes.append(trace::bytes_of(static_cast<std::uint16_t>(text.size()))).append(text);
}

// A type's name must not end its spec.
std::string spec_word(std::string_view name) {
  std::string word = printable(name);
  std::replace_if(
      word.begin(), word.end(),
      [](char letter) { return std::string_view(",;@% ").find(letter) != std::string_view::npos; },
      '_');
  return word;
}

// Appends the value's bytes, and returns its FMT.
std::string encode_value(const trace::Value& value, std::string& bytes) {
  const auto letter = static_cast<char>(value.format);
  const std::size_t size = value.bytes.size();
  const bool is_word = size == 1 || size == 2 || size == 4 || size == 8;
  if (value.format == ValueFormat::kString || value.format == ValueFormat::kStdString) {
    append_string(bytes, value.bytes);
    return {letter};
  }
  if (value.format == ValueFormat::kEnum) {
    bytes += trace::bytes_of(value.as_signed());
    return "e:" + spec_word(value.name);
  }
  if (value.format == ValueFormat::kStruct) {
    bytes += value.bytes;
    return fmt::format("t{}{}{}", size, value.name.empty() ? "" : ":", spec_word(value.name));
  }
  if (value.format == ValueFormat::kFloat ? size == 4 || size == 8 || size == 10
                                          : value.is_integer() && is_word && letter != 'b') {
    bytes += value.bytes;
    return fmt::format("{}{}", letter == 'o' ? 'x' : letter, size * 8);  // 0.13 refuses octal.
  }
  std::string text;
  analysis::append_value_text(text, value, symbols::DemangleStyle::kSimple);
  append_string(bytes, std::string_view(text).substr(0, UINT16_MAX));
  return "s";
}

class InfoWriter {
 public:
  explicit InfoWriter(UftraceInfo& info) : info_(info) {}

  // Sections must come in the order of their bits. Each takes a line per argument.
  void add(SectionBit section, std::initializer_list<std::string> lines) {
    info_.header.sections |= mask_of(section);
    for (const std::string& line : lines) info_.text += printable(line) + '\n';
  }

 private:
  UftraceInfo& info_;
};

// "2 / 2" of "2 / 2 (online / possible)".
std::string without_legend(const std::string& text) { return text.substr(0, text.find(" (")); }

void add_machine(InfoWriter& info, const trace::SystemInfo& system) {
  if (!system.cpu_count.empty()) {
    info.add(SectionBit::kCpu,
             {"cpuinfo:lines=2",
              "cpuinfo:nr_cpus=" + without_legend(system.cpu_count) + " (online/possible)",
              "cpuinfo:desc=" + system.cpu});
  }
  if (!system.memory.empty()) info.add(SectionBit::kMemory, {"meminfo:" + system.memory});
  if (!system.kernel.empty()) {
    info.add(SectionBit::kSystem,
             {"osinfo:lines=3", "osinfo:kernel=" + system.kernel,
              "osinfo:hostname=" + system.hostname, "osinfo:distro=" + system.distro});
  }
}

void add_usage(InfoWriter& info, const trace::RecordingEnd& end) {
  const auto seconds = [](trace::Nanos time) {
    return fmt::format("{}.{:06}", time / trace::kNanosPerSecond,
                       time % trace::kNanosPerSecond / 1000);
  };
  info.add(
      SectionBit::kUsage,
      {"usageinfo:lines=6", "usageinfo:systime=" + seconds(end.system_time),
       "usageinfo:usrtime=" + seconds(end.user_time),
       fmt::format("usageinfo:ctxsw={} / {} (voluntary / involuntary)", end.voluntary_switches,
                   end.involuntary_switches),
       fmt::format("usageinfo:maxrss={}", end.max_rss_kb),
       fmt::format("usageinfo:pagefault={} / {} (major / minor)", end.major_faults,
                   end.minor_faults),
       fmt::format("usageinfo:iops={} / {} (read / write)", end.blocks_read, end.blocks_written)});
}

std::uint64_t features_of(const trace::Metadata& metadata) {
  const trace::RecordingStart& start = metadata.start;
  std::uint64_t features = mask_of(FeatureBit::kSessions) | mask_of(FeatureBit::kRelativeSymbols) |
                           mask_of(FeatureBit::kMaxDepth) | mask_of(FeatureBit::kAutoArguments);
  if (start.auto_arguments || !start.argument_specs.empty())
    features |= mask_of(FeatureBit::kArguments);
  if (start.auto_arguments || !start.return_specs.empty())
    features |= mask_of(FeatureBit::kResults);
  if (start.estimated_returns) features |= mask_of(FeatureBit::kEstimatedReturns);
  for (const trace::Function& function : metadata.functions) {
    if (function.kind == trace::FunctionKind::kLibraryCall)
      features |= mask_of(FeatureBit::kLibraryCalls);
    if (!function.file.empty()) features |= mask_of(FeatureBit::kDebugInfo);
  }
  return features;
}

}  // namespace

std::string_view perf_event_name(std::uint64_t id) {
  switch (id) {
    case kSchedInEvent:
      return "linux:sched-in";
    case kSchedOutEvent:
      return "linux:sched-out";
    case kPreemptedEvent:
      return "linux:sched-out (pre-empted)";
    case kTaskNewEvent:
      return "linux:task-new";
    case kTaskExitEvent:
      return "linux:task-exit";
    default:
      return id == trace::kTaskNameEvent ? "linux:task-name" : "linux:schedule";
  }
}

std::uint32_t switch_event(const trace::Function& off_cpu, bool is_entry) {
  if (!is_entry) return kSchedInEvent;
  return off_cpu.symbol.ends_with("(pre-empted)") ? kPreemptedEvent : kSchedOutEvent;
}

std::string usable_path(const std::string& path) {
  std::string usable = printable(path);
  std::replace(usable.begin(), usable.end(), ' ', '_');
  return usable;
}

EncodedValues encode_values(const std::vector<trace::Value>& values, bool is_result) {
  EncodedValues encoded;
  unsigned integers = 0;
  unsigned floats = 0;
  for (const trace::Value& value : values) {
    const std::string format = encode_value(value, encoded.bytes);
    encoded.bytes.resize((encoded.bytes.size() + 3) / 4 * 4);
    if (!encoded.specs.empty()) encoded.specs += ',';
    if (is_result) {
      encoded.specs += "retval/" + format;
      break;
    }
    encoded.specs += format.starts_with('f') ? fmt::format("fparg{}/{}", ++floats, format.substr(1))
                                             : fmt::format("arg{}/{}", ++integers, format);
  }
  return encoded;
}

std::string encode_event_data(std::string_view payload) {
  std::string data;
  for (const trace::Value& value : trace::values_of(payload)) data += value.bytes;
  return data;
}

UftraceInfo make_uftrace_info(const trace::Metadata& metadata,
                              const std::vector<std::int32_t>& tids, std::uint64_t features) {
  const trace::RecordingStart& start = metadata.start;
  const trace::SystemInfo& system = start.system;
  UftraceInfo result;
  result.header.features = features |= features_of(metadata);
  InfoWriter info(result);
  info.add(SectionBit::kExecutable, {"exename:" + usable_path(start.executable)});
  if (start.build_id.size() == 40) info.add(SectionBit::kBuildId, {"build_id:" + start.build_id});
  if (metadata.end && metadata.end->finished_by_trigger) {
    info.add(SectionBit::kExitStatus, {"exit_status:65536"});
  } else if (metadata.end && metadata.end->wait_status) {
    info.add(SectionBit::kExitStatus, {fmt::format("exit_status:{}", *metadata.end->wait_status)});
  }
  // uftrace reads each line into a buffer of PATH_MAX.
  info.add(SectionBit::kCommandLine,
           {"cmdline:" + printable(trace::command_line_text(start.command_line)).substr(0, 4000)});
  add_machine(info, system);
  info.add(SectionBit::kTasks, {"taskinfo:lines=2", fmt::format("taskinfo:nr_tid={}", tids.size()),
                                fmt::format("taskinfo:tids={}", fmt::join(tids, ","))});
  if (metadata.end) add_usage(info, *metadata.end);
  if (!system.load.empty())
    info.add(SectionBit::kLoad, {"loadinfo:" + without_legend(system.load)});
  if ((features & (mask_of(FeatureBit::kArguments) | mask_of(FeatureBit::kResults))) != 0) {
    info.add(SectionBit::kSpecs,
             {"argspec:lines=4", "argauto:", "retauto:", "enumauto:", "auto-args:1"});
  }
  if (metadata.end && !start.date.empty()) {
    info.add(SectionBit::kDate,
             {"record_date:" + start.date,
              "elapsed_time:" + trace::seconds_text(metadata.end->elapsed) + " sec"});
  }
  if (!start.pattern_language.empty()) {
    info.add(SectionBit::kPatternLanguage, {"pattern_type:" + start.pattern_language});
  }
  if (!start.version.empty()) info.add(SectionBit::kVersion, {"uftrace_version:" + start.version});
  if (start.utc_offset != 0) {
    info.add(SectionBit::kUtcOffset, {fmt::format("utc_offset:{}", start.utc_offset)});
  }
  if (!system.perf_event_paranoid.empty() && !system.kptr_restrict.empty()) {
    info.add(SectionBit::kSysctl, {fmt::format("sysctl:perf_event_paranoid={} kptr_restrict={}",
                                               system.perf_event_paranoid, system.kptr_restrict)});
  }
  return result;
}

std::vector<TaskLine> task_lines(const trace::Metadata& metadata) {
  std::vector<TaskLine> lines;
  lines.reserve(metadata.sessions.size() + metadata.streams.size());
  for (const trace::Session& session : metadata.sessions) {
    lines.push_back({TaskLine::kSession, session.start, session.pid, 0, &session});
  }
  for (const trace::Stream& stream : metadata.streams) {
    const trace::Session& session = metadata.sessions[trace::index_of(stream.session)];
    const bool is_child = stream.tid == stream.pid && stream.pid != session.pid;
    lines.push_back({is_child ? TaskLine::kFork : TaskLine::kThread,
                     std::max(stream.start, session.start), stream.tid,
                     !is_child                ? stream.pid
                     : stream.parent_pid != 0 ? stream.parent_pid
                                              : session.pid,
                     &session});
  }
  std::stable_sort(lines.begin(), lines.end(),
                   [](const TaskLine& a, const TaskLine& b) { return a.time < b.time; });
  return lines;
}

}  // namespace mixtrace::compat
