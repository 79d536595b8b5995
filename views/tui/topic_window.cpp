// The tables of one topic, such as regions or memory, one at a time.
#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <optional>
#include <utility>
#include <variant>

#include "views/topics/topic.h"
#include "views/tui/windows.h"

namespace mixtrace::views::tui {
namespace {

constexpr std::size_t kSidewaysStep = 16;
constexpr std::size_t kWidestText = 44;  // But for the last column.
constexpr std::size_t kLeastLastColumn = 30;
constexpr std::size_t kGaugeWidth = 8;

class TopicWindow : public ListWindow {
 public:
  TopicWindow(const Topic& topic, TopicReport report, Tell tell)
      : topic_(topic), report_(std::move(report)), tell_(std::move(tell)) {
    std::erase_if(report_.tables, [&](const TopicTable& table) { return table.rows.empty(); });
    if (report_.tables.empty()) report_.tables.push_back({"", "Nothing", RowTable({}), 0, ""});
    show_table(0);
  }

  std::string header() override {
    Line line;
    for (std::size_t at = 0; at < shown_.size(); at++) {
      std::string title = (sort_key_ == shown_[at] ? "*" : "") + column(at).header;
      for (char& letter : title) letter = static_cast<char>(std::toupper(letter));
      line.append(cell_of(at, {title}));
      if (shown_[at] == gauge_) line.add({std::string(kGaugeWidth + 1, ' ')});
    }
    const Line visible = scrolled(line);
    std::string text;
    for (const Span& span : visible.spans()) text += span.text;
    return text.substr(0, text.find_last_not_of(' ') + 1);
  }

  std::string summary() override {
    std::string text = fmt::format("{}: {}", topic_.title, displayable(table().title));
    if (report_.tables.size() > 1) {
      text += fmt::format("  [{}/{}: Tab]", current_ + 1, report_.tables.size());
    }
    if (!report_.warnings.empty() || !report_.notes.empty()) {
      text += report_.warnings.empty() ? "  [notes: w]" : "  [WARNINGS: w]";
    }
    return text + (total_width() > width_ ? "  [more: Left, Right]" : "");
  }

  std::vector<Line> body(Size size, Search& search) override {
    width_ = size.width;
    return ListWindow::body(size, search);
  }

  void press(const Key& key) override {
    switch (key.code) {
      case '\t':
        return show_table((current_ + 1) % report_.tables.size());
      case 's':
        return sort_by_next();
      case 'w':
        return tell_warnings();
      case Key::kEnter:
        return tell_row();
      case Key::kRight:
        if (left_ + width_ < total_width()) left_ += kSidewaysStep;
        return;
      case Key::kLeft:
        left_ -= std::min(left_, kSidewaysStep);
        return;
      default:
        return ListWindow::press(key);
    }
  }

  void click_header(std::size_t position) override {
    std::size_t end = 0;
    for (std::size_t at = 0; at < shown_.size(); at++) {
      end += room_for(at);
      if (position + left_ < end) return sort_by(shown_[at]);
    }
  }

  // So that `r` and `B` go to the function of the row.
  Path path() override {
    for (std::size_t at = 0; at < shown_.size() && !order_.empty(); at++) {
      if (column(at).kind != RowTable::kPath && column(at).key != "function") continue;
      const std::string whole = text_at(cursor(), at);
      Path path;
      for (std::size_t start = 0; start < whole.size();) {
        const std::size_t end = std::min(whole.find(RowTable::kPathSeparator, start), whole.size());
        path.push_back(whole.substr(start, end - start));
        start = end + RowTable::kPathSeparator.size();
      }
      return path;
    }
    return {};
  }

 private:
  const TopicTable& table() const { return report_.tables[current_]; }
  const RowTable::Column& column(std::size_t at) const {
    return table().rows.columns()[shown_[at]];
  }
  const RowTable::Value& value(std::size_t row, std::size_t index) const {
    return table().rows.rows()[order_[row]][index];
  }
  std::string text_at(std::size_t row, std::size_t at) const {
    return displayable(cell_text(column(at).kind, value(row, shown_[at])));
  }

  void show_table(std::size_t index) {
    current_ = index;
    shown_ = table().rows.columns_for_people();
    gauge_ = table().rows.find_column(table().gauge);
    left_ = 0;
    sort_by(std::nullopt);
    widths_.assign(shown_.size(), 0);
    largest_ = 0;
    for (std::size_t at = 0; at < shown_.size(); at++) {
      widths_[at] = width_of(column(at).header) + 1;
      for (std::size_t row = 0; row < order_.size(); row++) {
        widths_[at] = std::max(widths_[at], width_of(text_at(row, at)));
        if (shown_[at] == gauge_) largest_ = std::max(largest_, magnitude(value(row, *gauge_)));
      }
    }
  }

  void sort_by(std::optional<std::size_t> key) {
    sort_key_ = key;
    order_ = table().rows.order_by(key, key && table().rows.columns()[*key].is_best_descending());
    move_to(0);
  }

  void sort_by_next() {
    const auto next =
        sort_key_ ? std::upper_bound(shown_.begin(), shown_.end(), *sort_key_) : shown_.begin();
    sort_by(next == shown_.end() ? std::nullopt : std::optional(*next));
  }

  // The last column has what the others leave of the screen.
  std::size_t width_at(std::size_t at) const {
    if (!column(at).is_text()) return widths_[at];
    if (at + 1 < shown_.size()) return std::min(widths_[at], kWidestText);
    std::size_t used = 2;
    for (std::size_t before = 0; before < at; before++) used += room_for(before);
    return std::min(widths_[at], std::max(width_ - std::min(width_, used), kLeastLastColumn));
  }
  std::size_t room_for(std::size_t at) const {
    return 2 + width_at(at) + (shown_[at] == gauge_ ? kGaugeWidth + 1 : 0);
  }
  std::size_t total_width() const {
    std::size_t width = 0;
    for (std::size_t at = 0; at < shown_.size(); at++) width += room_for(at);
    return width;
  }

  Line cell_of(std::size_t at, Span content) const {
    const std::size_t width = width_at(at), needed = width_of(content.text);
    if (!column(at).is_text()) {
      return Line(std::string(2 + width - std::min(width, needed), ' ')).add(std::move(content));
    }
    if (column(at).kind == RowTable::kPath && needed > width) {
      const std::string ellipsis(glyphs().ellipsis);
      content.text = ellipsis + std::string(end_of(content.text, width - width_of(ellipsis)));
    }
    return Line("  ").add(std::move(content)).abridge(2 + width);
  }

  Line scrolled(const Line& line) const {
    Line rest;
    std::size_t hidden = left_;
    for (Span span : line.spans()) {
      const std::string_view gone = start_of(span.text, hidden);
      hidden = gone.size() < span.text.size() ? 0 : hidden - width_of(gone);
      span.text.erase(0, gone.size());
      rest.add(std::move(span));
    }
    return rest;
  }

  std::size_t row_count() override { return order_.size(); }

  bool matches(std::size_t index, Search& search) override {
    search_ = &search;
    for (std::size_t at = 0; at < shown_.size(); at++) {
      if (column(at).is_text() && search.matches(text_at(index, at))) return true;
    }
    return false;
  }

  Row row(std::size_t index) override {
    Line line;
    for (std::size_t at = 0; at < shown_.size(); at++) {
      Span content{text_at(index, at)};
      if (column(at).is_text() && search_ != nullptr && search_->matches(content.text)) {
        content.style = Style::kMatch;
      }
      line.append(cell_of(at, std::move(content)));
      if (shown_[at] != gauge_) continue;
      const double share = largest_ > 0 ? magnitude(value(index, *gauge_)) / largest_ : 0;
      // The cursor would turn a bar inside out.
      line.append(Line(" " + (index == cursor() ? "" : bar(share, kGaugeWidth)), Style::kGauge)
                      .fit(kGaugeWidth + 1));
    }
    return {.fields = scrolled(line)};
  }

  void tell_row() {
    if (order_.empty()) return;
    std::vector<std::string> lines;
    const std::vector<RowTable::Column>& columns = table().rows.columns();
    for (std::size_t index = 0; index < columns.size(); index++) {
      const RowTable::Kind kind =
          columns[index].kind == RowTable::kFile ? RowTable::kText : columns[index].kind;
      std::string text = displayable(cell_text(kind, value(cursor(), index)));
      text.erase(0, text.find_first_not_of(' '));
      const RowTable::Column& each = columns[index];
      if (!text.empty())
        lines.push_back((each.header.empty() ? each.key : each.header) + ": " + text);
    }
    tell_("This row: (press any key to exit)", lines);
  }

  void tell_warnings() {
    std::vector<std::string> lines;
    for (const std::string& text : report_.warnings) lines.push_back("WARN: " + displayable(text));
    for (const std::string& text : report_.notes) lines.push_back(displayable(text));
    if (lines.empty()) lines.emplace_back("There are none.");
    tell_("Warnings and notes: (press any key to exit)", lines);
  }

  const Topic& topic_;
  TopicReport report_;
  const Tell tell_;
  const Search* search_ = nullptr;  // The browser's, which outlives this.
  std::size_t current_ = 0, width_ = 0, left_ = 0;

  // Of the current table.
  std::vector<std::size_t> shown_, widths_;  // Its columns.
  std::vector<std::size_t> order_;           // Its rows.
  std::optional<std::size_t> sort_key_, gauge_;
  double largest_ = 0;  // In the column of the gauge.
};

}  // namespace

std::unique_ptr<Window> topic_window(Recording& recording, const Topic& topic, Tell tell) {
  return std::make_unique<TopicWindow>(
      topic, topic.report({recording.scope(), recording.names(), {}}), std::move(tell));
}

}  // namespace mixtrace::views::tui
