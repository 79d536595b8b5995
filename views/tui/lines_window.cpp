// The source lines of one function, with the time that samples found in each.
#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "views/source/listing.h"
#include "views/tui/windows.h"

namespace mixtrace::views::tui {
namespace {

constexpr std::uint32_t kContext = 5;
constexpr std::size_t kTimesWidth = 20;
constexpr std::size_t kScrollStep = 16;
constexpr double kHotLineShare = 0.05;

class LinesWindow : public ListWindow {
 public:
  LinesWindow(Recording& recording, FunctionId function, Listing listing)
      : recording_(recording), function_(function), listing_(std::move(listing)) {
    for (const Listing::File& file : listing_.files) add_file(file);
    if (listing_.without_line > 0) {
      entries_.push_back(
          {.self = listing_.without_line, .text = "(no known line; compile with -g)"});
    }
    go_to_hottest();
  }

  std::string header() override {
    return fmt::format("{:>{}}{:>6}  {}", "SELF TIME   SHARE", kTimesWidth, "LINE",
                       recording_.name(function_));
  }

  std::string summary() override {
    const Entry& entry = entries_[cursor()];
    if (entry.file == nullptr) return recording_.name(function_);
    const std::string name = displayable(entry.file->name);
    return entry.number == 0 ? name : fmt::format("{} [line:{}]", name, entry.number);
  }

  void press(const Key& key) override {
    if (key.code == Key::kRight) scrolled_ += kScrollStep;
    if (key.code == Key::kLeft && scrolled_ > 0) scrolled_ -= kScrollStep;
    if (key.code == 'l') return go_to_hottest();
    if (key.code != 'n' && key.code != 'p') return ListWindow::press(key);
    const auto has_time = [&](std::size_t index) { return entries_[index].self > 0; };
    if (const auto next = find_round(entries_.size(), cursor(), key.code == 'n', has_time)) {
      jump_to(*next);
    }
  }

  Path path() override { return {recording_.name(function_)}; }

  std::optional<SourceLine> source_line() override {
    const Entry& entry = entries_[cursor()];
    if (entry.file == nullptr) return std::nullopt;
    return SourceLine{entry.file->path, std::max(entry.number, 1U)};
  }

 private:
  // A source line, or with the number 0 a heading or a remark.
  struct Entry {
    const Listing::File* file = nullptr;
    std::uint32_t number = 0;
    Nanos self = 0;
    std::string text;
  };

  void add_file(const Listing::File& file) {
    entries_.push_back({.file = &file, .text = displayable(file.name)});
    if (!file.remark.empty()) entries_.push_back({.file = &file, .text = "(" + file.remark + ")"});
    for (const Listing::Line& line : file.lines) {
      const std::uint32_t previous = entries_.back().number;
      if (previous != 0 && previous + 1 < line.number && !line.text.empty()) {
        entries_.push_back({.file = &file, .text = std::string(glyphs().ellipsis)});
      }
      entries_.push_back({&file, line.number, line.self, displayable(line.text)});
    }
  }

  void go_to_hottest() {
    jump_to(std::ranges::max_element(entries_, {}, &Entry::self) - entries_.begin());
  }

  std::size_t row_count() override { return entries_.size(); }

  bool matches(std::size_t index, Search& search) override {
    return search.matches(entries_[index].text);
  }

  Row row(std::size_t index) override {
    const Entry& entry = entries_[index];
    const double share = share_of(entry.self, listing_.self);
    Line fields;
    if (entry.self > 0) {
      fields = cell_line(kTimeColumn, entry.self);
      fields.add({fmt::format("{:7.1f}%", 100 * share), Style::kGauge});
    }
    fields.fit(kTimesWidth);
    const std::size_t width = width_of(entry.text);
    const std::size_t hidden = entry.number == 0 ? 0 : std::min(width, scrolled_);
    fields.add({entry.number == 0 ? std::string(8, ' ') : fmt::format("{:6}  ", entry.number),
                Style::kDim});
    return {.fields = std::move(fields),
            .name = {.text = std::string(end_of(entry.text, width - hidden)),
                     .style = entry.number == 0 ? Style::kDim : Style::kPlain,
                     .bold = share >= kHotLineShare}};
  }

  Recording& recording_;
  const FunctionId function_;
  const Listing listing_;
  std::vector<Entry> entries_;  // At least one.
  std::size_t scrolled_ = 0;    // Columns of the source that are off the screen, on the left.
};

}  // namespace

std::unique_ptr<Window> lines_window(Recording& recording, const std::string& name) {
  std::vector<analysis::LineTime> times;
  for (const analysis::LineTime& time : recording.lines().lines) {
    if (time.self > 0 && recording.name(time.function) == name) times.push_back(time);
  }
  if (times.empty()) return nullptr;
  return std::make_unique<LinesWindow>(
      recording, times.front().function,
      Lister(recording.scope().metadata()).list(times, times.size(), kContext));
}

}  // namespace mixtrace::views::tui
