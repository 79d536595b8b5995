#include "trace/native/info_file.h"

#include <fmt/core.h>

#include <type_traits>

#include "trace/directory_error.h"
#include "trace/limits.h"
#include "trace/native/format.h"
#include "trace/native/records.h"
#include "trace/text_fields.h"

namespace mixtrace::trace::native {
namespace {

constexpr std::string_view kCheckKey = "check:";

void visit_start(auto& start, const auto& field) {
  field("version", start.version);
  field("date", start.date);
  field("cmdline", start.command_line);
  field("exename", start.executable);
  field("build_id", start.build_id);
  field("pattern_type", start.pattern_language);
  field("demangle", start.demangle);
  field("utc_offset", start.utc_offset);
  field("time_filter", start.time_filter);
  field("estimated_returns", start.estimated_returns);
  field("no_events", start.no_events);
  field("argspec", start.argument_specs);
  field("retspec", start.return_specs);
  field("auto_args", start.auto_arguments);
  field("cpu", start.system.cpu);
  field("cpu_count", start.system.cpu_count);
  field("memory", start.system.memory);
  field("load", start.system.load);
  field("kernel", start.system.kernel);
  field("hostname", start.system.hostname);
  field("distro", start.system.distro);
  field("perf_event_paranoid", start.system.perf_event_paranoid);
  field("kptr_restrict", start.system.kptr_restrict);
  field("boot_id", start.system.boot_id);
  field("time_namespace", start.system.time_namespace);
  field("rank", start.rank);
  field("rank_count", start.rank_count);
  field("sample_timer", start.sample_timer);
  field("why_no_perf_timer", start.why_no_perf_timer);
}

void visit_end(auto& end, const auto& field) {
  field("exit_status", end.wait_status);
  field("finished_by_trigger", end.finished_by_trigger);
  field("elapsed", end.elapsed);
  field("system_time", end.system_time);
  field("user_time", end.user_time);
  field("voluntary_switches", end.voluntary_switches);
  field("involuntary_switches", end.involuntary_switches);
  field("max_rss_kb", end.max_rss_kb);
  field("major_faults", end.major_faults);
  field("minor_faults", end.minor_faults);
  field("blocks_read", end.blocks_read);
  field("blocks_written", end.blocks_written);
  field("why_no_switches", end.why_no_switches);
  field("hooked_calls", end.overhead.hooked_calls);
  field("in_hooks", end.overhead.in_hooks);
  field("recorder_time", end.overhead.recorder_time);
  field("in_requests", end.overhead.in_requests);
  field("at_full_rings", end.overhead.at_full_rings);
  field("costliest", end.overhead.costliest);
  field("rested_hooks", end.overhead.rested_hooks);
  field("ticks", end.overhead.ticks);
}

std::string to_text(const std::string& value) {
  std::string text;
  for (const char c : std::string_view(value).substr(0, kMaxTextSize)) {
    if (c == '\\' || c == '\n') text += '\\';
    text += c == '\n' ? 'n' : c;
  }
  return text;
}
std::string to_text(std::optional<int> value) { return value ? std::to_string(*value) : ""; }
std::string to_text(std::integral auto value) { return std::to_string(value); }
std::string to_text(SampleTimer timer) { return to_text(static_cast<int>(timer)); }
std::string to_text(const std::vector<CostlyFunction>& functions) {
  std::string lines;
  for (const auto& [name, unpatch, calls, time] : functions)
    lines += fmt::format("{}\t{}\t{}\t{}\n", time, calls, name, unpatch);
  return to_text(lines);
}

void from_text(std::string_view text, std::string& value) {
  value.clear();
  for (std::size_t i = 0; i < text.size(); ++i) {
    const bool escaped = text[i] == '\\' && i + 1 < text.size();
    if (escaped) ++i;
    value += escaped && text[i] == 'n' ? '\n' : text[i];
  }
}
void from_text(std::string_view text, std::optional<int>& value) {
  value = parse_number<int>(text);
}
void from_text(std::string_view text, bool& value) { value = text == "1"; }
template <std::integral Number>
void from_text(std::string_view text, Number& value) {
  value = parse_number<Number>(text).value_or(0);
}
void from_text(std::string_view text, SampleTimer& timer) {
  timer = static_cast<SampleTimer>(parse_number<std::uint8_t>(text).value_or(0));
}
void from_text(std::string_view text, std::vector<CostlyFunction>& functions) {
  std::string lines;
  from_text(text, lines);
  for (std::string_view rest = lines; rest.find('\n') != std::string_view::npos;) {
    std::string_view line = take_until(rest, '\n');
    CostlyFunction& function = functions.emplace_back();
    from_text(take_until(line, '\t'), function.time);
    from_text(take_until(line, '\t'), function.calls);
    function.name = take_until(line, '\t');
    function.unpatch = line;
  }
}

std::string check_line(std::string_view section) {
  return fmt::format("{}{:08x}\n", kCheckKey, checksum(section));
}

auto line_writer(std::string& section) {
  return [&section](std::string_view key, const auto& value) {
    section.append(key).append(":").append(to_text(value)).append("\n");
  };
}

enum class Section { kWhole, kTorn, kDamaged };

// Removes a section from `text`, and passes a reader for each of its lines to `visit`.
Section take_section(std::string_view& text, const auto& visit) {
  const std::string_view start = text;
  while (text.find('\n') != std::string_view::npos) {
    const std::string_view before = start.substr(0, start.size() - text.size());
    std::string_view line = take_until(text, '\n');
    if (line.starts_with(kCheckKey)) {
      return std::string(line) + "\n" == check_line(before) ? Section::kWhole : Section::kDamaged;
    }
    const std::string_view key = take_until(line, ':');
    visit([&](std::string_view wanted, auto& value) {
      if (key == wanted) from_text(line, value);
    });
  }
  return Section::kTorn;
}

}  // namespace

std::string encode_info_start(const RecordingStart& start) {
  std::string section;
  visit_start(start, line_writer(section));
  return fmt::format("{}{}\n{}{}", kMagic, kFormatVersion, section, check_line(section));
}

std::string encode_info_end(const RecordingEnd& end) {
  std::string section;
  visit_end(end, line_writer(section));
  return section + check_line(section);
}

Info decode_info(std::string_view text, const std::string& directory) {
  take_prefix(text, kMagic);
  const auto version = parse_number<std::uint64_t>(take_until(text, '\n')).value_or(0);
  if (version == 0) {
    throw DirectoryError("cannot read " + directory, "the first line of its info file is damaged",
                         "copy the trace again, or record again");
  }
  if (version > kFormatVersion) {
    throw DirectoryError("cannot read " + directory,
                         fmt::format("it has format version {}, and this build reads up to {}",
                                     version, kFormatVersion),
                         "open it with the mixtrace that recorded it, or a newer one");
  }
  Info info;
  RecordingEnd end;
  const Section first = take_section(text, [&](auto field) { visit_start(info.start, field); });
  const Section second = take_section(text, [&](auto field) { visit_end(end, field); });
  if (second != Section::kTorn) info.end = end;
  info.damaged = first != Section::kWhole || second == Section::kDamaged;
  return info;
}

}  // namespace mixtrace::trace::native
