#include <fmt/core.h>

#include <string>
#include <string_view>
#include <vector>

#include "analysis/tasks.h"
#include "trace/text_fields.h"
#include "utils/text.h"
#include "views/common/caveats.h"
#include "views/common/format.h"
#include "views/text/commands.h"
#include "views/text/job_info.h"
#include "views/text/overhead.h"

namespace mixtrace::views {
namespace {

constexpr trace::Nanos kNanosPerSecond = 1'000'000'000;

// A line without a value is left out.
void print_line(std::string_view label, std::string_view value, Output& out) {
  if (!value.empty()) out.write(fmt::format("# {:<20}: {}\n", label, printable(value)));
}

void print_title(std::string_view title, Output& out) {
  out.write(fmt::format("# {}\n# {}\n", title, std::string(title.size(), '=')));
}

void print_section(std::string_view title, std::string_view text, Output& out) {
  out.write("#\n");
  print_title(title, out);
  out.write(printable(text, /*keep_newlines=*/true));
  if (!text.ends_with('\n')) out.write("\n");
}

void print_system(const trace::RecordingStart& start, Output& out) {
  print_title("system information", out);
  print_line("program version", start.version, out);
  print_line("recorded on", start.date, out);
  print_line("cmdline", trace::command_line_text(start.command_line), out);
  print_line("cpu info", start.system.cpu, out);
  print_line("number of cpus", start.system.cpu_count, out);
  print_line("memory info", start.system.memory, out);
  print_line("system load", start.system.load, out);
  print_line("kernel version", start.system.kernel, out);
  print_line("hostname", start.system.hostname, out);
  print_line("distro", start.system.distro, out);
  print_line("perf_event_paranoid", start.system.perf_event_paranoid, out);
  print_line("kptr_restrict", start.system.kptr_restrict, out);
}

void print_usage(const trace::RecordingEnd& end, Output& out) {
  const auto seconds = [](trace::Nanos time) {
    return fmt::format("{:.3f}", static_cast<double>(time) / kNanosPerSecond);
  };
  const auto pair = [&](std::string_view label, std::uint64_t first, std::uint64_t second,
                        std::string_view legend) {
    print_line(label, fmt::format("{} / {} ({})", first, second, legend), out);
  };
  print_line(
      "elapsed time",
      fmt::format("{}.{:09} sec", end.elapsed / kNanosPerSecond, end.elapsed % kNanosPerSecond),
      out);
  print_line(
      "cpu time",
      fmt::format("{} / {} sec (sys / user)", seconds(end.system_time), seconds(end.user_time)),
      out);
  pair("context switch", end.voluntary_switches, end.involuntary_switches,
       "voluntary / involuntary");
  print_line("max rss", fmt::format("{} KB", end.max_rss_kb), out);
  pair("page fault", end.major_faults, end.minor_faults, "major / minor");
  pair("disk iops", end.blocks_read, end.blocks_written, "read / write");
}

void print_process(const trace::Reader& reader, Output& out) {
  const trace::Metadata& metadata = reader.metadata();
  const trace::RecordingStart& start = metadata.start;
  const std::vector<analysis::Task> tasks = analysis::list_tasks(metadata);
  std::string task_list;
  for (const analysis::Task& task : tasks) {
    task_list += fmt::format("{}{}({})", task_list.empty() ? "" : ", ", task.tid, task.name);
  }

  print_title("process information", out);
  print_line("number of tasks", std::to_string(tasks.size()), out);
  print_line("task list", task_list, out);
  print_line("exe image", start.executable, out);
  print_line("build id", start.build_id, out);
  print_line("arguments", start.argument_specs, out);
  print_line("return values", start.return_specs, out);
  if (start.auto_arguments) print_line("auto-args", "true", out);
  print_line("pattern", start.pattern_language, out);
  if (start.time_filter > 0) print_line("time filter", duration_words(start.time_filter), out);
  if (start.sample_timer == trace::SampleTimer::kPerf)
    print_line("samples", "by perf's task clock", out);
  if (start.sample_timer == trace::SampleTimer::kKernelTick) {
    print_line("samples", "at the kernel's tick, which gives fewer and seldom lets hooks rest",
               out);
    print_line("for a faster timer", start.why_no_perf_timer, out);
  }
  if (start.estimated_returns) print_line("estimated returns", "true", out);
  print_line("exit status", exit_status(metadata.end), out);
  if (metadata.end) print_usage(*metadata.end, out);
  if (metadata.end) print_line("no scheduler events", metadata.end->why_no_switches, out);
  for (const std::string& gap : reader.gaps()) print_line("gap", gap, out);
}

void print_job(const trace::Reader& reader, Output& out) {
  const JobDescription job = describe_job(reader);
  out.write("#\n");
  print_title("job information", out);
  for (const auto& [label, value] : job.lines) print_line(printable(label), value, out);
  for (const auto& [title, text] : job.sections) print_section(title, text, out);
}

void print_recording(const trace::Reader& reader, Output& out) {
  const trace::Metadata& metadata = reader.metadata();
  print_system(metadata.start, out);
  out.write("#\n");
  print_process(reader, out);
  if (const std::string text = metadata.end ? describe_overhead(*metadata.end) : ""; !text.empty())
    print_section("estimated overhead", text, out);
  if (!metadata.ranks.empty()) print_job(reader, out);
  for (const std::string& text : metadata.crash_reports) print_section("crash report", text, out);
  if (!metadata.user_note.empty()) print_section("extra note information", metadata.user_note, out);
  out.write("\n");
}

void print_tasks(const trace::Reader& reader, Output& out) {
  constexpr std::uint64_t kMegabyte = 1 << 20;
  out.write("#         TIMESTAMP       FLAGS     TID     TASK              DATA SIZE\n");
  for (const analysis::Task& task : analysis::list_tasks(reader.metadata())) {
    std::uint64_t size = 0;
    for (const trace::StreamId stream : task.streams) size += reader.stored_size(stream);
    const std::string flags =
        std::string(task.is_process() ? "F" : "") + (task.began_session ? "S" : "");
    out.write(fmt::format(" {:13}.{:09}  {:<5}  [{:7}]  {:<16}  {:5}.{:03} MB{}\n",
                          task.start / kNanosPerSecond, task.start % kNanosPerSecond, flags,
                          task.tid, printable(task.name), size / kMegabyte,
                          size % kMegabyte * 1000 / kMegabyte, rank_suffix(task.rank)));
  }
}

}  // namespace

void info(const trace::Reader& reader, const InfoConfig& config, Output& out) {
  (config.by_task ? print_tasks : print_recording)(reader, out);
  finish_view(reader, out);
}

}  // namespace mixtrace::views
