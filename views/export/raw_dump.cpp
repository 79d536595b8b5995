// `dump` without a format: the records of each task, as uftrace's files would hold them.
#include <fmt/format.h>
#include <linux/perf_event.h>

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "analysis/process_addresses.h"
#include "analysis/value_text.h"
#include "compat/format/perf_file.h"
#include "compat/write/uftrace_encoding.h"
#include "trace/events.h"
#include "trace/job/directory.h"
#include "trace/text_fields.h"
#include "utils/text.h"
#include "views/common/format.h"
#include "views/common/steps.h"
#include "views/export/dump.h"

namespace mixtrace::views {
namespace {

using analysis::Step;
using trace::ValueFormat;
using trace::uftrace::InfoHeader;
using trace::uftrace::Record;

constexpr std::string_view kFeatureNames[] = {
    "PLTHOOK",      "TASK_SESSION",    "KERNEL",  "ARGUMENT",   "RETVAL",
    "SYM_REL_ADDR", "MAX_STACK",       "EVENT",   "PERF_EVENT", "AUTO_ARGS",
    "DEBUG_INFO",   "ESTIMATE_RETURN", "SYM_SIZE"};
constexpr std::string_view kSectionNames[] = {
    "EXE_NAME",     "EXE_BUILD_ID", "EXIT_STATUS", "CMDLINE",  "CPUINFO",  "MEMINFO",
    "OSINFO",       "TASKINFO",     "USAGEINFO",   "LOADINFO", "ARG_SPEC", "RECORD_DATE",
    "PATTERN_TYPE", "VERSION",      "UTC_OFFSET",  "SYSCTL"};

std::string mask_text(std::uint64_t mask, std::span<const std::string_view> names) {
  std::vector<std::string_view> set;
  for (std::size_t bit = 0; bit < names.size(); bit++) {
    if ((mask >> bit & 1) != 0) set.push_back(names[bit]);
  }
  return fmt::format("{:#x} ({})", mask, fmt::join(set, " | "));
}

std::string hex_byte(char byte) { return fmt::format("{:02x}", static_cast<unsigned char>(byte)); }

std::string struct_text(const trace::Value& value) {
  std::string text = fmt::format("struct {}:", printable(value.name));
  for (std::size_t i = 0; i < value.bytes.size(); i++) {
    if (i % 16 == 0) text += "\n\t";
    text += hex_byte(value.bytes[i]) + (i % 8 == 7 ? "  " : " ");
  }
  return text;
}

std::string value_text(const trace::Value& value, bool is_result, symbols::DemangleStyle style) {
  const std::uint64_t number = value.as_unsigned();
  std::string text;
  switch (value.format) {
    case ValueFormat::kString:
      return "str: " + (value.bytes == "\xff\xff\xff\xff" ? "NULL" : printable(value.bytes));
    case ValueFormat::kStdString:
      return "std::string: " + printable(value.bytes);
    case ValueFormat::kStruct:
      return struct_text(value);
    case ValueFormat::kPointer:
      if (number == 0) return is_result ? "p: (nil)" : "p: 0";
      if (value.name.empty()) return fmt::format("p: {:#x}", number);
      return fmt::format("p: {:x} (&{})", number, printable(symbols::demangle(value.name, style)));
    case ValueFormat::kEnum:
      if (is_result) break;
      analysis::append_value_text(text, value, style);
      return fmt::format("enum {}: {} ({})", printable(value.name), text, value.as_signed());
    case ValueFormat::kBoolean:
    case ValueFormat::kNone:
    case ValueFormat::kOptimisedOut:
    case ValueFormat::kTypeName:
      analysis::append_value_text(text, value, style);
      return "str: " + text;
    default:
      break;
  }
  for (auto byte = value.bytes.rbegin(); byte != value.bytes.rend(); ++byte)
    text += hex_byte(*byte);
  return fmt::format("{}{}: 0x{}", printable(trace::bytes_of(value.format)), value.bytes.size() * 8,
                     text);
}

class RawPrinter {
 public:
  RawPrinter(const analysis::Scope& scope, const DumpConfig& config, Output& out)
      : scope_(scope),
        config_(config),
        out_(out),
        is_uftrace_(trace::format_of(config.directory) == trace::Format::kUftrace),
        names_(scope.metadata(), scope.demangle()),
        printable_names_(scope.metadata().functions.size()),
        addresses_(scope.metadata()) {}

  Shown print() {
    const std::vector<analysis::Task> tasks = analysis::list_tasks(scope_.metadata());
    print_header(tasks);
    if (config_.verbose) print_task_list(tasks.size());
    const std::set<trace::StreamId> selected(scope_.streams().begin(), scope_.streams().end());
    Shown shown;
    for (const analysis::Task& task : tasks) {
      const std::string place =
          task.rank == trace::kNoRank ? "" : fmt::format("rank-{}/", task.rank);
      out_.write(fmt::format("reading {}{}.dat\n", place, task.tid));
      offset_ = 0;
      if (!selected.contains(task.streams.front())) continue;
      selected_tids_.insert(task.tid);
      analysis::Timeline timeline(scope_, task.streams);
      drain(timeline, out_, shown, [&](const Step& step) {
        if (was_recorded(step)) print_step(step);
      });
    }
    if (is_uftrace_ && config_.selection.events) print_perf_files();
    return shown;
  }

 private:
  void print_header(const std::vector<analysis::Task>& tasks) {
    InfoHeader header;
    const std::string stored = trace::read_prefix(config_.directory + "/info", sizeof header);
    if (is_uftrace_ && stored.size() == sizeof header) {
      header = trace::load<InfoHeader>(stored);
    } else {
      std::vector<std::int32_t> tids;
      tids.reserve(tasks.size());
      for (const analysis::Task& task : tasks) tids.push_back(task.tid);
      header = compat::make_uftrace_info(scope_.metadata(), tids, 0).header;
    }
    const auto line = [&](std::string_view label, const std::string& value) {
      out_.write(fmt::format("uftrace file header: {:<14}= {}\n", label, value));
    };
    std::string magic;
    for (const char byte : header.magic) magic += hex_byte(byte);
    line("magic", magic);
    line("version", std::to_string(header.version));
    line("header size", std::to_string(header.size));
    line("endian",
         fmt::format("{} ({})", header.byte_order, header.byte_order == 1 ? "little" : "big"));
    line("class", fmt::format("{} ({} bit)", header.elf_class, header.elf_class == 2 ? 64 : 32));
    line("features", mask_text(header.features, kFeatureNames));
    line("info", mask_text(header.sections, kSectionNames));
    print_bytes(trace::bytes_of(header));
    out_.write("\n");
  }

  void print_task_list(std::size_t count) {
    out_.write(fmt::format("{} tasks found\n", count));
    for (const compat::TaskLine& line : compat::task_lines(scope_.metadata())) {
      out_.write(trace::seconds_text(line.time));
      if (line.kind == compat::TaskLine::kSession) {
        out_.write(fmt::format("  session of task {}: {} ({})\n", line.id,
                               printable(line.session->name), printable(line.session->executable)));
      } else if (line.kind == compat::TaskLine::kFork) {
        out_.write(fmt::format("  fork pid {} (ppid {})\n", line.id, line.owner));
      } else {
        out_.write(fmt::format("  task tid {} (pid {})\n", line.id, line.owner));
      }
    }
    out_.write("\n");
  }

  // Under -v, and padded as in the file.
  void print_bytes(std::string_view unpadded) {
    if (!config_.verbose) return;
    std::string bytes(unpadded);
    bytes.resize((bytes.size() + 7) / 8 * 8);
    for (std::size_t i = 0; i < bytes.size(); i++) {
      if (i % 16 == 0) out_.write(fmt::format(" <{:016x}>:", offset_ + i));
      out_.write((i % 16 == 8 ? "  " : " ") + hex_byte(bytes[i]));
      if (i % 16 == 15 || i + 1 == bytes.size()) out_.write("\n");
    }
    offset_ += bytes.size();
  }

  // Leaves room for `more` bytes.
  char* start_row(trace::Nanos time, std::int32_t tid, std::string_view tag, std::size_t more) {
    char* to = out_.reserve(more + 6 * kLongestNumber);
    char* const point = put_decimal(to, time / trace::kNanosPerSecond);
    to = put_decimal(point, trace::kNanosPerSecond + time % trace::kNanosPerSecond);
    *point = '.';  // In place of the leading 1.
    to = put_decimal(put_blanks(to, 2), static_cast<std::uint32_t>(tid), 7);
    return put_text(put_text(put_text(to, ": ["), tag), "] ");
  }

  void print_row(trace::Nanos time, std::int32_t tid, std::string_view tag, std::string_view text) {
    out_.commit(put_text(put_text(start_row(time, tid, tag, text.size()), text), "\n"));
  }

  void print_perf_event(trace::Nanos time, std::int32_t tid, std::uint64_t id) {
    print_row(time, tid, "event", fmt::format("{}({})", compat::perf_event_name(id), id));
  }

  void print_record(const Step& step, Record::Type type, std::string_view name,
                    std::uint64_t address, bool has_payload) {
    constexpr std::string_view kTags[] = {"entry", "exit ", "lost ", "event"};
    const std::uint32_t depth = type <= Record::kExit ? step.recorded_depth : 0;
    const std::string_view remark =
        type == Record::kEntry && step.is_start_estimated ? " (estimated start)" : "";
    char* to = start_row(step.time, scope_.stream(step.stream).tid, kTags[type],
                         name.size() + remark.size());
    to = put_hex(put_text(put_text(to, name), "("), address);
    out_.commit(put_text(put_text(put_decimal(put_text(to, ") depth: "), depth), remark), "\n"));
    if (!config_.verbose) return;
    print_bytes(trace::bytes_of(Record::make(step.time, type, has_payload, depth, address)));
  }

  const std::string& name_of(trace::FunctionId function) {
    std::string& name = printable_names_[trace::index_of(function)];
    if (name.empty()) name = printable(names_.of(function));
    return name;
  }

  void print_step(const Step& step) {
    const trace::Function& function = scope_.function(step.function);
    const trace::Stream& stream = scope_.stream(step.stream);
    if (step.kind == Step::kLost) {
      print_record(step, Record::kLost, "LOST", step.lost, false);
    } else if (function.kind == trace::FunctionKind::kOffCpu) {
      if (is_uftrace_) return;  // These come with their own files.
      print_perf_event(step.time, stream.tid,
                       compat::switch_event(function, step.kind == Step::kEntry));
    } else if (step.kind != Step::kMarker) {
      print_call(step, stream);
    } else if (compat::is_perf_event(function.address)) {
      if (!is_uftrace_) print_perf_event(step.time, stream.tid, function.address);
    } else if (function.address != trace::kExternalEvent) {
      print_marker(step, function, stream.tid);
    }
  }

  void print_call(const Step& step, const trace::Stream& stream) {
    const bool is_result = step.kind != Step::kEntry;
    const std::vector<trace::Value> values =
        step.payload.empty() ? std::vector<trace::Value>() : trace::values_of(step.payload);
    print_record(step, is_result ? Record::kExit : Record::kEntry, name_of(step.function),
                 addresses_.of(step.function, stream.session, step.time), !values.empty());
    if (values.empty() || !config_.arguments) return;
    const std::string bytes = compat::encode_values(values, is_result).bytes;
    print_row(step.time, stream.tid, is_result ? "retval" : "args ",
              fmt::format("length = {}", bytes.size()));
    for (std::size_t i = 0; i < values.size(); i++) {
      out_.write(fmt::format("  {} {}\n", is_result ? "retval" : fmt::format("args[{}]", i),
                             value_text(values[i], is_result, scope_.demangle())));
    }
    print_bytes(bytes);
  }

  void print_marker(const Step& step, const trace::Function& marker, std::int32_t tid) {
    const std::string data = compat::encode_event_data(step.payload);
    print_record(step, Record::kEvent, name_of(step.function), marker.address, !data.empty());
    if (data.empty()) return;
    print_row(step.time, tid, "data ", fmt::format("length = {}", data.size()));
    out_.write(fmt::format("  {}: {}\n", name_of(step.function),
                           analysis::event_text(marker, step.payload, analysis::EventStyle::kPlain,
                                                scope_.demangle())));
    print_bytes(data);
  }

  // 0 for a record that means nothing to us.
  static std::uint32_t event_of(const trace::uftrace::PerfRecord& record) {
    switch (record.type) {
      case PERF_RECORD_SWITCH:
        if ((record.flags & PERF_RECORD_MISC_SWITCH_OUT) == 0) return compat::kSchedInEvent;
        return (record.flags & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT) != 0 ? compat::kPreemptedEvent
                                                                         : compat::kSchedOutEvent;
      case PERF_RECORD_FORK:
        return compat::kTaskNewEvent;
      case PERF_RECORD_EXIT:
        return compat::kTaskExitEvent;
      default:
        return record.type == PERF_RECORD_COMM ? trace::kTaskNameEvent : 0;
    }
  }

  // A switch in goes with the switch out before it.
  bool is_wanted(std::uint32_t id, std::int32_t tid) {
    if (id != compat::kSchedInEvent && id != compat::kSchedOutEvent &&
        id != compat::kPreemptedEvent)
      return true;
    const auto implies_no_sched = [](const filter::RuleOption& rule) {
      return rule.kind == filter::RuleOption::kCaller || rule.kind == filter::RuleOption::kLocation;
    };
    const analysis::Selection& selection = config_.selection;
    if (!selection.scheduler_events ||
        std::any_of(selection.rules.begin(), selection.rules.end(), implies_no_sched)) {
      return false;
    }
    if (selection.preemptions) return true;
    if (id == compat::kPreemptedEvent) preempted_tids_.insert(tid);
    return id != compat::kPreemptedEvent &&
           (preempted_tids_.erase(tid) == 0 || id == compat::kSchedOutEvent);
  }

  void print_perf_files() {
    std::map<unsigned, std::string> paths;  // By CPU.
    for (const std::string& name :
         trace::list_directory(config_.directory).value_or(std::vector<std::string>())) {
      std::string_view rest = name;
      if (!trace::take_prefix(rest, "perf-cpu")) continue;
      const auto cpu = trace::parse_number<unsigned>(trace::take_until(rest, '.'));
      const std::string path = config_.directory + '/' + name;
      if (cpu && rest == "dat" && trace::InputFile(path).size() > 0) paths[*cpu] = path;
    }
    for (const auto& [cpu, path] : paths) {
      out_.write(fmt::format("{}reading perf-cpu{}.dat\n", cpu == 0 ? "\n" : "", cpu));
      trace::uftrace::read_perf_file(path, [&](const trace::uftrace::PerfRecord& record) {
        const std::uint32_t id = event_of(record);
        const bool is_in_range =
            record.time >= scope_.range_begin() && record.time <= scope_.range_end();
        if (id != 0 && is_in_range && selected_tids_.contains(record.tid) &&
            is_wanted(id, record.tid)) {
          print_perf_event(record.time, record.tid, id);
        }
      });
    }
  }

  const analysis::Scope& scope_;
  const DumpConfig& config_;
  Output& out_;
  const bool is_uftrace_;
  analysis::FunctionNames names_;
  std::vector<std::string> printable_names_;  // By function.
  analysis::ProcessAddresses addresses_;
  std::set<std::int32_t> selected_tids_, preempted_tids_;
  std::uint64_t offset_ = 0;  // Of the bytes that -v shows.
};

}  // namespace

void dump_raw(const trace::Reader& reader, const DumpConfig& config, Output& out) {
  analysis::Selection selection = config.selection;
  selection.min_duration = 0;
  selection.min_size = 0;
  selection.phase = filter::Phase::kRawDump;
  const analysis::Scope scope(reader, selection);
  finish_view(scope, RawPrinter(scope, config, out).print(), out);
}

}  // namespace mixtrace::views
