// The hot lines of one function, among the source lines around them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "analysis/line_profile.h"
#include "views/source/source_text.h"

namespace mixtrace::views {

struct Listing {
  struct Line {
    std::uint32_t number = 0;
    trace::Nanos self = 0;
    std::string text;  // Raw, less the indent that all have. Empty if the file cannot be read.
  };
  // The function's code may come from several files.
  struct File {
    std::string name;
    std::string path;         // Where it was found, or else where it was.
    std::string remark;       // As in SourceText.
    std::vector<Line> lines;  // Ascending, with gaps.
  };

  trace::Nanos self = 0;
  trace::Nanos without_line = 0;  // Parts of `self` that no line below has.
  trace::Nanos in_unlisted_lines = 0;
  std::vector<File> files;  // The one with the hottest line first.
};

// Reads each source file once.
class Lister {
 public:
  explicit Lister(const trace::Metadata& metadata) : metadata_(metadata) {}

  // `times` are one function's, the hottest first. Up to `most` of them are listed, each with
  // `context` lines before and after it.
  Listing list(std::span<const analysis::LineTime> times, std::size_t most, std::uint32_t context);

 private:
  using TimesByLine = std::map<std::uint32_t, trace::Nanos>;

  Listing::File list_file(trace::SourceFileId id, TimesByLine& unlisted, const TimesByLine& hottest,
                          std::uint32_t context);

  const trace::Metadata& metadata_;
  std::map<trace::SourceFileId, SourceText> texts_;
};

}  // namespace mixtrace::views
