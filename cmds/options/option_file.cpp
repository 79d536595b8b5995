#include "cmds/options/option_file.h"

#include <fcntl.h>

#include <algorithm>
#include <cerrno>

#include "utils/error.h"
#include "utils/scanning.h"
#include "utils/text.h"
#include "utils/unique_fd.h"

namespace mixtrace::cmds {
namespace {

constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
constexpr std::size_t kLargestFile = 16 << 20;
constexpr const char* kCheckPath = "check the path given to --opt-file";

bool is_space(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }

// A backslash at the end of a line, as in a command that was pasted from a script.
bool continues_line(std::string_view text) {
  if (!take_prefix(text, "\\")) return false;
  take_all_of(text, " \t");
  return text.empty() || text[0] == '\r' || text[0] == '\n';
}

std::string cannot_read(const std::string& path) { return "cannot read the option file " + path; }

}  // namespace

std::vector<std::string> split_option_file(std::string_view text, const std::string& path) {
  if (text.find('\0') != text.npos) {
    throw Error(cannot_read(path), "it is not plain text", "save it as UTF-8");
  }
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());

  std::vector<std::string> words;
  bool in_word = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (is_space(c) || continues_line(text.substr(i))) {
      in_word = false;
      continue;
    }
    if (c == '#' && !in_word) {
      i = std::min(text.find_first_of("\r\n", i), text.size());
      continue;
    }
    if (!in_word) words.emplace_back();
    in_word = true;
    if (c != '"' && c != '\'') {
      words.back() += c;
      continue;
    }
    const std::size_t end = text.find(c, i + 1);
    if (end == text.npos) {
      const auto line = std::count(text.begin(), text.begin() + i, '\n') + 1;
      throw Error(cannot_read(path), "the quote in line " + std::to_string(line) + " never ends",
                  std::string("close it with ") + c);
    }
    words.back() += text.substr(i + 1, end - i - 1);
    i = end;
  }
  return words;
}

std::vector<std::string> read_option_file(const std::string& path) {
  // Not read_file(), which would not wait for the writer of a pipe, as in --opt-file <(...).
  const UniqueFd fd(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  std::string text;
  ssize_t count = fd ? 1 : -1;
  while (count > 0) {
    char block[4096];
    count = ::read(fd.get(), block, sizeof block);
    if (count > 0) text.append(block, count);
    if (text.size() > kLargestFile) {
      throw Error(cannot_read(path), "it is larger than " + byte_size(kLargestFile), kCheckPath);
    }
  }
  if (count < 0) {
    const int cause = errno;
    throw Error(cannot_read(path), errno_text(cause), kCheckPath);
  }
  return split_option_file(text, path);
}

}  // namespace mixtrace::cmds
