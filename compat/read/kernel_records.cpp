#include "compat/read/kernel_records.h"

#include <algorithm>
#include <bit>
#include <cctype>
#include <unordered_map>

#include "libtraceevent/page_decoder.h"
#include "trace/events.h"
#include "trace/input_file.h"
#include "trace/text_fields.h"
#include "utils/text.h"

namespace mixtrace::trace::uftrace {
namespace {

using kernel::PageDecoder;
using kernel::TraceRecord;

constexpr std::size_t kLargestText = std::size_t{64} << 20;
constexpr std::size_t kSmallestPage = 4096, kLargestPage = 65536;
constexpr std::size_t kLongestPrinting = 4096, kLongestWidth = 4;  // In characters.

// kernel_header: lines of KEY: VALUE, then "TRACEFS: PATH: SIZE" and that file's bytes for each.
struct Header {
  std::size_t page_size = 0;
  unsigned long_size = 0;
  bool is_little_endian = false;
  std::vector<std::pair<std::string, std::string_view>> formats;  // By system.

  bool is_usable() const {
    return std::has_single_bit(page_size) && page_size >= kSmallestPage &&
           page_size <= kLargestPage && (long_size == 4 || long_size == 8) && is_little_endian;
  }
};

Header parse_header(std::string_view text) {
  Header header;
  while (!text.empty()) {
    std::string_view line = take_until(text, '\n');
    if (take_prefix(line, "PAGE_SIZE: ")) {
      header.page_size = parse_number<std::size_t>(line).value_or(0);
    } else if (take_prefix(line, "LONG_SIZE: ")) {
      header.long_size = parse_number<unsigned>(line).value_or(0);
    } else if (take_prefix(line, "ENDIAN: ")) {
      header.is_little_endian = line == "LE";
    } else if (take_prefix(line, "TRACEFS: events/")) {
      std::string_view path = take_until(line, ':');
      take_prefix(line, " ");
      const std::string_view content = text.substr(0, parse_number<std::size_t>(line).value_or(0));
      text.remove_prefix(content.size());
      if (path.ends_with("/format")) header.formats.emplace_back(take_until(path, '/'), content);
    }
  }
  return header;
}

bool is_word_letter(char letter) {
  return letter == '_' || std::isalnum(static_cast<unsigned char>(letter)) != 0;
}

// The conversions of one string in a `print fmt`.
bool has_plain_conversions(std::string_view text) {
  for (take_until(text, '%'); !text.empty(); take_until(text, '%')) {
    const std::size_t letter = text.find_first_not_of("0123456789-+#. ");
    if (letter > kLongestWidth || text[letter] == '*') return false;
    const std::string_view rest = text.substr(letter);
    const bool is_extension = rest.size() > 1 && rest[0] == 'p' && is_word_letter(rest[1]);
    if (is_extension && rest[1] != 's' && rest[1] != 'S') return false;
    text.remove_prefix(letter + 1);
  }
  return true;
}

// libtraceevent runs the C expressions of a `print fmt` unchecked: it divides by zero, follows
// any length, and recurses without a limit. So only those that cannot do that are let through.
bool is_harmless(std::string_view printing) {
  if (printing.size() > kLongestPrinting) return false;
  while (!printing.empty()) {
    std::string_view code = take_until(printing, '"');
    const std::string_view text = take_until(printing, '"');
    if (code.find_first_of("/%['") != code.npos || text.find('\\') != text.npos ||
        !has_plain_conversions(text)) {
      return false;
    }
    for (std::size_t at = 0; (at = code.find("__", at)) != code.npos; at += 2) {
      const std::string_view word = code.substr(at);
      if (at > 0 && (is_word_letter(code[at - 1]) || code[at - 1] == '>')) continue;
      if (!word.starts_with("__get_str(") && !word.starts_with("__print_flags(") &&
          !word.starts_with("__print_symbolic(")) {
        return false;
      }
    }
  }
  return true;
}

// Without its `print fmt`, a record's fields are listed plainly.
std::string_view safe_part(std::string_view format) {
  for (std::string_view rest = format; !rest.empty();) {
    const std::string_view printing = rest, line = take_until(rest, '\n');
    if (line.empty() || line.starts_with("name: ") || line.starts_with("ID: ") ||
        line == "format:" || line.starts_with("\tfield:")) {
      continue;
    }
    if (!is_harmless(printing)) format.remove_suffix(printing.size());
    break;
  }
  return format;
}

}  // namespace

std::vector<std::string> read_kernel_records(const std::string& directory,
                                             const std::vector<std::int32_t>& tids,
                                             FunctionCatalog& catalog,
                                             const KernelVisitor& visit) try {
  const std::string prefix = directory + "/";
  const std::string header_text = read_prefix(prefix + "kernel_header", kLargestText);
  const Header header = parse_header(header_text);
  if (!header.is_usable()) {
    return {"kernel_header is missing or damaged, so the kernel's records are not read"};
  }
  std::vector<std::string> gaps;
  PageDecoder decoder(header.page_size, header.long_size);
  for (const auto& [system, format] : header.formats) decoder.add_format(system, safe_part(format));
  const std::string symbols = read_prefix(prefix + "kallsyms", kLargestText);
  decoder.add_symbols(symbols);
  if (symbols.empty()) gaps.emplace_back("kallsyms is missing, so addresses stand for its names");

  std::unordered_map<std::uint64_t, FunctionId> functions;
  const auto add = [&](const TraceRecord& record) {
    if (!std::binary_search(tids.begin(), tids.end(), record.tid)) return;
    const bool is_tracepoint = record.kind == TraceRecord::kTracepoint;
    const auto [entry, is_new] = functions.try_emplace(record.value);
    if (is_new) {
      entry->second =
          catalog.pseudo_function(is_tracepoint ? kEventModule : kKernelModule,
                                  {.symbol = decoder.name_of(record), .address = record.value});
    }
    visit(record.tid, event_of(record, entry->second), is_tracepoint ? decoder.fields_text() : "");
  };

  bool is_sound = true;
  std::uint64_t lost = 0, undescribed = 0;
  std::string buffer;
  for (const std::string& name : list_directory(directory).value_or(std::vector<std::string>())) {
    if (!name.starts_with("kernel-cpu") || !name.ends_with(".dat")) continue;
    const InputFile file(prefix + name);
    for (std::uint64_t offset = 0; offset < file.size(); offset += header.page_size) {
      const auto outcome = decoder.decode(file.read(offset, header.page_size, buffer), add);
      is_sound &= outcome.is_sound;
      lost += outcome.lost;
      undescribed += outcome.undescribed;
    }
  }
  if (!is_sound) gaps.emplace_back("some of the kernel's records are damaged");
  if (lost > 0) gaps.push_back("tracefs lost at least " + count_of(lost, "kernel event"));
  if (undescribed > 0) {
    gaps.push_back("kernel_header lacks the format of " + count_of(undescribed, "kernel event") +
                   ", left out here; record tracepoints with mixtrace");
  }
  return gaps;
} catch (const kernel::NoDecoder& error) {
  return {error.what()};
}

}  // namespace mixtrace::trace::uftrace
