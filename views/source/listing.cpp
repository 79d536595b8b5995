#include "views/source/listing.h"

#include <algorithm>
#include <set>

namespace mixtrace::views {

namespace {

// Hot lines tend to be nested deeply, and the views are narrow.
void remove_common_indent(std::vector<Listing::Line>& lines) {
  std::size_t indent = std::string::npos;
  for (const Listing::Line& line : lines)
    indent = std::min(indent, line.text.find_first_not_of(' '));
  for (Listing::Line& line : lines) line.text.erase(0, indent);
}

}  // namespace

// Takes the lines that it lists out of `unlisted`.
Listing::File Lister::list_file(trace::SourceFileId id, TimesByLine& unlisted,
                                const TimesByLine& hottest, std::uint32_t context) {
  if (!texts_.contains(id)) texts_[id] = read_source(metadata_, id);
  const SourceText& text = texts_[id];
  std::set<std::uint32_t> numbers;
  for (const auto& [hot, self] : hottest) {
    numbers.insert(hot);
    const std::size_t last = std::min(std::size_t{hot} + context, text.lines.size());
    for (std::uint32_t near = hot - std::min(hot - 1, context); near <= last; near++) {
      numbers.insert(near);
    }
  }
  const trace::SourceFile& recorded = metadata_.samples.files[index_of(id)];
  Listing::File file{recorded.name, text.path.empty() ? recorded.path : text.path, text.remark};
  for (const std::uint32_t number : numbers) {
    const auto time = unlisted.extract(number);
    file.lines.push_back({number, time ? time.mapped() : 0,
                          number <= text.lines.size() ? text.lines[number - 1] : ""});
  }
  remove_common_indent(file.lines);
  return file;
}

Listing Lister::list(std::span<const analysis::LineTime> times, std::size_t most,
                     std::uint32_t context) {
  Listing listing;
  std::vector<trace::SourceFileId> order;
  std::map<trace::SourceFileId, TimesByLine> unlisted, hottest;
  for (const analysis::LineTime& time : times) {
    listing.self += time.self;
    if (time.line == 0) {
      listing.without_line += time.self;
      continue;
    }
    unlisted[time.file][time.line] = time.self;
    if (most == 0) continue;
    most--;
    if (!hottest.contains(time.file)) order.push_back(time.file);
    hottest[time.file][time.line] = time.self;
  }
  for (const trace::SourceFileId file : order) {
    listing.files.push_back(list_file(file, unlisted[file], hottest[file], context));
  }
  for (const auto& [file, lines] : unlisted) {
    for (const auto& [number, self] : lines) listing.in_unlisted_lines += self;
  }
  return listing;
}

}  // namespace mixtrace::views
