#include "compat/read/recording_info.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "compat/format/format.h"
#include "trace/directory_error.h"
#include "trace/input_file.h"
#include "trace/limits.h"
#include "trace/text_fields.h"
#include "utils/scanning.h"

namespace mixtrace::trace::uftrace {
namespace {

template <typename Number>
Number take_number(std::string_view& text, char separator = ' ') {
  return parse_number<Number>(take_until(text, separator)).value_or(0);
}

// "12.5", "0.336408696 sec".
Nanos parse_seconds(std::string_view text) {
  const auto seconds = take_number<Nanos>(text, '.');
  std::string fraction(take_until(text, ' '));
  fraction.resize(9, '0');
  return seconds * kNanosPerSecond + parse_number<Nanos>(fraction).value_or(0);
}

// What follows `key` in the first line that starts with it.
std::string_view line_value(std::string_view text, std::string_view key) {
  while (!text.empty()) {
    std::string_view line = take_until(text, '\n');
    if (take_prefix(line, key) && !line.starts_with("lines=")) return line;
  }
  return {};
}

// In "KEY=VALUE KEY=VALUE", everything after `key`.
std::string_view after(std::string_view line, std::string_view key) {
  const std::size_t found = line.find(key);
  return found == std::string_view::npos ? std::string_view() : line.substr(found + key.size());
}

std::string_view word_after(std::string_view line, std::string_view key) {
  line = after(line, key);
  return take_until(line, ' ');
}

// Paths are not escaped, but come last in their lines.
std::string path_after(std::string_view line, std::string_view key) {
  line = after(line, key);
  return std::string(line.substr(0, std::min(line.rfind('"'), kMaxTextSize)));
}

// "2 / 5 (voluntary / involuntary)".
void parse_pair(std::string_view text, std::uint64_t& first, std::uint64_t& second) {
  first = take_number<std::uint64_t>(text);
  take_prefix(text, "/ ");
  second = take_number<std::uint64_t>(text);
}

SystemInfo parse_system(std::string_view text) {
  SystemInfo system;
  system.cpu = line_value(text, "cpuinfo:desc=");
  if (const auto count = line_value(text, "cpuinfo:nr_cpus="); !count.empty()) {
    system.cpu_count = fmt::format("{} (online / possible)", count.substr(0, count.find(" (")));
  }
  system.memory = line_value(text, "meminfo:");
  if (const auto load = line_value(text, "loadinfo:"); !load.empty()) {
    system.load = fmt::format("{} (1 / 5 / 15 min)", load);
  }
  system.kernel = line_value(text, "osinfo:kernel=");
  system.hostname = line_value(text, "osinfo:hostname=");
  system.distro = line_value(text, "osinfo:distro=");
  system.perf_event_paranoid = word_after(line_value(text, "sysctl:"), "perf_event_paranoid=");
  system.kptr_restrict = word_after(line_value(text, "sysctl:"), "kptr_restrict=");
  return system;
}

// uftrace stores a quote in its command line as \".
std::string unescaped_command_line(std::string line) {
  for (std::size_t at = 0; (at = line.find("\\\"", at)) != line.npos; at++) line.erase(at, 1);
  return line;
}

RecordingStart parse_start(std::string_view text) {
  RecordingStart start;
  start.version = line_value(text, "uftrace_version:");
  start.date = line_value(text, "record_date:");
  start.command_line = unescaped_command_line(std::string(line_value(text, "cmdline:")));
  start.executable = line_value(text, "exename:");
  start.build_id = line_value(text, "build_id:");
  start.pattern_language = line_value(text, "pattern_type:");
  start.demangle = "simple";
  start.utc_offset = parse_number<std::int64_t>(line_value(text, "utc_offset:")).value_or(0);
  start.argument_specs = line_value(text, "argspec:");
  start.return_specs = line_value(text, "retspec:");
  start.auto_arguments = line_value(text, "auto-args:") == "1";
  start.system = parse_system(text);
  return start;
}

RecordingEnd parse_end(std::string_view text) {
  RecordingEnd end;
  end.wait_status = parse_number<int>(line_value(text, "exit_status:"));
  end.elapsed = parse_seconds(line_value(text, "elapsed_time:"));
  end.system_time = parse_seconds(line_value(text, "usageinfo:systime="));
  end.user_time = parse_seconds(line_value(text, "usageinfo:usrtime="));
  end.max_rss_kb = parse_number<std::uint64_t>(line_value(text, "usageinfo:maxrss=")).value_or(0);
  parse_pair(line_value(text, "usageinfo:ctxsw="), end.voluntary_switches,
             end.involuntary_switches);
  parse_pair(line_value(text, "usageinfo:pagefault="), end.major_faults, end.minor_faults);
  parse_pair(line_value(text, "usageinfo:iops="), end.blocks_read, end.blocks_written);
  return end;
}

// default.opts holds "-t 5us" after `record -t 5us`. A file that holds more is the user's, and says
// nothing of how the recording was made.
Nanos read_time_filter(const std::string& directory) {
  const std::string options = read_prefix(directory + "/default.opts", kMaxTextSize);
  std::string_view time = trimmed(options);
  if (!take_prefix(time, "-t ") || time.find_first_of(" \n") != time.npos) return 0;
  const std::string_view number = time.substr(0, time.find_first_not_of("0123456789."));
  const std::string_view unit = time.substr(number.size());
  const Nanos as_seconds = parse_seconds(number);
  if (unit.starts_with("ms")) return as_seconds / 1'000;
  if (unit.starts_with('u')) return as_seconds / 1'000'000;
  if (unit.starts_with('m')) return as_seconds * 60;
  return unit.starts_with('s') ? as_seconds : as_seconds / kNanosPerSecond;
}

}  // namespace

RecordingInfo read_info(const std::string& directory) {
  const std::string content = read_prefix(directory + "/info", kMaxTextFileSize);
  const auto refuse = [&](const std::string& cause, const char* remedy) {
    throw DirectoryError("cannot read " + directory, cause, remedy);
  };
  const char* const use_uftrace = "open it with the uftrace that recorded it";
  const char* const copy_again = "copy the trace again, or record again";
  InfoHeader header;
  if (content.size() < sizeof header) refuse("its info file is cut short", copy_again);
  std::memcpy(&header, content.data(), sizeof header);
  if (header.byte_order != 1) refuse("it is not from a little-endian machine", use_uftrace);
  if (header.version != 3 && header.version != 4) {
    refuse(fmt::format("it has uftrace's format version {}, and this build reads 3 and 4",
                       header.version),
           use_uftrace);
  }
  if ((header.features & mask_of(FeatureBit::kRelativeSymbols)) == 0) {
    refuse("it has the absolute symbols of an early uftrace", use_uftrace);
  }

  const std::string_view text = std::string_view(content).substr(sizeof header);
  RecordingInfo info{.start = parse_start(text), .end = parse_end(text)};
  info.start.estimated_returns = (header.features & mask_of(FeatureBit::kEstimatedReturns)) != 0;
  info.start.time_filter = read_time_filter(directory);
  info.word_size = header.elf_class == 1 ? 4 : 8;
  info.has_kernel_records = (header.features & mask_of(FeatureBit::kKernel)) != 0;
  info.has_perf_records = (header.features & mask_of(FeatureBit::kPerfEvents)) != 0;
  info.start.no_events = !info.has_perf_records;
  info.builtin_arguments = line_value(text, "argauto:");
  info.builtin_returns = line_value(text, "retauto:");
  info.builtin_enums = line_value(text, "enumauto:");
  for (std::string_view tids = line_value(text, "taskinfo:tids="); !tids.empty();) {
    if (const auto tid = take_number<std::int32_t>(tids, ','); tid > 0) info.tids.push_back(tid);
  }
  std::sort(info.tids.begin(), info.tids.end());
  info.tids.erase(std::unique(info.tids.begin(), info.tids.end()), info.tids.end());
  if (info.tids.empty()) refuse("its info file lists no task", copy_again);
  return info;
}

TaskList read_task_list(const std::string& directory) {
  const std::string content = read_prefix(directory + "/task.txt", kMaxTextFileSize);
  TaskList list;
  for (std::string_view text = content; !text.empty();) {
    const std::string_view line = take_until(text, '\n');
    const auto id = [&](std::string_view key) {
      return parse_number<std::int32_t>(word_after(line, key)).value_or(0);
    };
    const Nanos time = parse_seconds(word_after(line, " timestamp="));
    const std::string session(word_after(line, " sid="));
    if (line.starts_with("SESS ")) {
      list.sessions.push_back({session, id(" pid="), time, path_after(line, " exename=\"")});
    } else if (line.starts_with("TASK ")) {
      list.tasks.insert({id(" tid="), {.pid = id(" pid="), .start = time}});
    } else if (line.starts_with("FORK ")) {
      list.tasks[id(" pid=")] = {id(" pid="), id(" ppid="), time};
    } else if (line.starts_with("DLOP ")) {
      const auto base = parse_number<std::uint64_t>(word_after(line, " base="), 16);
      if (base) list.libraries.push_back({session, path_after(line, " libname=\""), *base, time});
    }
  }
  if (list.sessions.empty()) {
    throw DirectoryError("cannot read " + directory, "its task.txt is missing or names no program",
                         "copy the trace again, or record again");
  }
  std::stable_sort(list.sessions.begin(), list.sessions.end(),
                   [](const Session& a, const Session& b) { return a.start < b.start; });
  std::stable_sort(list.libraries.begin(), list.libraries.end(),
                   [](const auto& a, const auto& b) { return a.time < b.time; });
  return list;
}

}  // namespace mixtrace::trace::uftrace
