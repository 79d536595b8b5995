#include "views/source/source_text.h"

#include <sys/stat.h>

#include <algorithm>
#include <cctype>
#include <cstdint>
#include <string_view>

#include "trace/input_file.h"
#include "trace/text_fields.h"
#include "utils/files.h"

namespace mixtrace::views {
namespace {

constexpr std::size_t kLargestFile = std::size_t{16} << 20;
constexpr std::size_t kLongestLine = 300;
constexpr std::size_t kTabWidth = 4;

constexpr std::string_view kExtensions[] = {
    "adb", "ads", "asm", "c",   "c++", "cc",  "cp",  "cpp", "cppm", "cu", "cuh", "cxx", "d",
    "def", "f",   "f03", "f08", "f77", "f90", "f95", "for", "fpp",  "go", "h",   "h++", "hh",
    "hip", "hpp", "hxx", "icc", "inc", "inl", "ipp", "ixx", "jl",   "l",  "m",   "mm",  "pxd",
    "pxi", "py",  "pyx", "rs",  "s",   "tcc", "tpp", "txx", "y",    "zig"};

bool is_source(std::string_view path, std::string_view content) {
  const std::string_view name = file_name(path);
  const std::size_t dot = name.rfind('.');
  std::string extension(dot == name.npos ? "" : name.substr(dot + 1));
  for (char& letter : extension) {
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  }
  return content.starts_with("#!") || std::ranges::count(kExtensions, extension) > 0;
}

std::string tidy_line(std::string_view raw) {
  if (raw.ends_with('\r')) raw.remove_suffix(1);
  std::size_t end = std::min(raw.size(), kLongestLine);
  // The cut must not split a character of UTF-8.
  while (end > 0 && end < raw.size() && (static_cast<unsigned char>(raw[end]) & 0xc0) == 0x80)
    end--;
  std::string line;
  for (const char letter : raw.substr(0, end)) {
    if (letter == '\t') {
      line.append(kTabWidth - line.size() % kTabWidth, ' ');
    } else {
      line += letter;
    }
  }
  return end < raw.size() ? line + "..." : line;
}

bool is_newer_than_recording(const std::string& path, const trace::Metadata& metadata) {
  // The offset to Unix time is known only in whole seconds.
  constexpr std::int64_t kSlack = 2;
  struct stat status {};
  if (metadata.sessions.empty() || ::stat(path.c_str(), &status) != 0) return false;
  const auto start =
      static_cast<std::int64_t>(metadata.sessions.front().start / trace::kNanosPerSecond);
  return status.st_mtime - start - kSlack > metadata.start.utc_offset;
}

}  // namespace

SourceText read_source(const trace::Metadata& metadata, trace::SourceFileId file) {
  const trace::SourceFile& recorded = metadata.samples.files[index_of(file)];
  for (const std::string& path :
       {recorded.path, recorded.name, std::string(file_name(recorded.path))}) {
    const std::string content = trace::read_prefix(path, kLargestFile);
    if (content.empty()) continue;
    if (!is_source(path, content)) return {.remark = "not shown, as it is not named like source"};
    SourceText text{.path = path};
    for (std::string_view rest = content; !rest.empty();) {
      text.lines.push_back(tidy_line(trace::take_until(rest, '\n')));
    }
    if (is_newer_than_recording(path, metadata)) {
      text.remark = "newer than the recording, so its lines may have moved";
    } else if (path != recorded.path) {
      text.remark = "read from the working directory";
    }
    return text;
  }
  return {.remark = "cannot be read; put it in the working directory to see its text"};
}

}  // namespace mixtrace::views
