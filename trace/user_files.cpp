#include "trace/user_files.h"

#include <algorithm>

#include "trace/events.h"
#include "trace/input_file.h"
#include "trace/limits.h"
#include "trace/text_fields.h"
#include "trace/values.h"
#include "utils/log.h"
#include "utils/scanning.h"
#include "utils/text.h"

namespace mixtrace::trace {
namespace {

constexpr std::size_t kMaxExternalFileSize = std::size_t{1} << 30;
constexpr std::size_t kMaxMessageSize = 1023;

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
  std::uint64_t skipped = 0;
  std::string_view first_skipped;
  const char line_end = text.find('\n') == text.npos ? '\r' : '\n';
  while (!text.empty()) {
    const std::string_view line = trimmed(take_until(text, line_end));
    if (line.empty() || line.starts_with('#')) continue;
    const std::string_view stamp = line.substr(0, line.find_first_of(kWhiteSpace));
    const std::optional<Nanos> time = parse_timestamp(stamp);
    if (!time) {
      if (skipped++ == 0) first_skipped = line;
      continue;
    }
    const std::string_view message = trimmed(line.substr(stamp.size()));
    if (!marker) marker = add_marker(metadata);
    ExternalEvent& event = metadata.external_events.emplace_back(ExternalEvent{*time, *marker});
    append_value(event.payload,
                 {.format = ValueFormat::kString, .bytes = message.substr(0, kMaxMessageSize)});
  }
  if (skipped > 0) {
    log::warn("skipped " + count_of(skipped, "line") + " of " + path + ", first '" +
              printable(first_skipped.substr(0, 60)) +
              "'; write lines such as '399.168482 message', in UTF-8");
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
