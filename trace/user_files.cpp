#include "trace/user_files.h"

#include <algorithm>

#include "trace/events.h"
#include "trace/input_file.h"
#include "trace/limits.h"
#include "trace/text_fields.h"
#include "trace/values.h"

namespace mixtrace::trace {
namespace {

constexpr std::size_t kMaxExternalFileSize = std::size_t{1} << 30;
constexpr std::size_t kMaxMessageSize = 1023;
constexpr std::string_view kBlanks = " \t\r";

void skip_blanks(std::string_view& text) {
  text.remove_prefix(std::min(text.find_first_not_of(kBlanks), text.size()));
}

// "12" or "12.5".
std::optional<Nanos> parse_timestamp(std::string_view text) {
  const auto seconds = parse_number<std::uint32_t>(take_until(text, '.'));
  std::string fraction(text);
  fraction.resize(9, '0');
  const auto nanos = parse_number<Nanos>(fraction);
  return seconds && nanos ? std::optional(*seconds * kNanosPerSecond + *nanos) : std::nullopt;
}

FunctionId add_marker(Metadata& metadata) {
  metadata.modules.push_back({.path = kEventModule});
  metadata.functions.push_back({.symbol = "external-data",
                                .module = static_cast<ModuleId>(metadata.modules.size() - 1),
                                .address = kExternalEvent});
  return static_cast<FunctionId>(metadata.functions.size() - 1);
}

void read_external_events(const std::string& path, Metadata& metadata) {
  const std::string content = read_prefix(path, kMaxExternalFileSize);
  std::string_view text = content;
  take_prefix(text, "\xef\xbb\xbf");
  std::optional<FunctionId> marker;
  while (!text.empty()) {
    std::string_view line = take_until(text, '\n');
    if (line.ends_with('\r')) line.remove_suffix(1);
    skip_blanks(line);
    const std::string_view stamp = line.substr(0, line.find_first_of(kBlanks));
    const std::optional<Nanos> time = parse_timestamp(stamp);
    if (!time) continue;
    line.remove_prefix(stamp.size());
    skip_blanks(line);
    if (!marker) marker = add_marker(metadata);
    ExternalEvent& event = metadata.external_events.emplace_back(ExternalEvent{*time, *marker});
    append_value(event.payload,
                 {.format = ValueFormat::kString, .bytes = line.substr(0, kMaxMessageSize)});
  }
  std::stable_sort(metadata.external_events.begin(), metadata.external_events.end(),
                   [](const ExternalEvent& a, const ExternalEvent& b) { return a.time < b.time; });
}

}  // namespace

void read_user_files(const std::string& directory, Metadata& metadata) {
  metadata.user_note = read_prefix(directory + "/note.txt", kMaxTextSize);
  read_external_events(directory + "/extern.dat", metadata);
}

}  // namespace mixtrace::trace
