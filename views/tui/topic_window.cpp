// The tables of one topic, such as regions or memory, one at a time.
#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <optional>
#include <utility>
#include <variant>

#include "views/table/topic.h"
#include "views/tui/windows.h"

namespace mixtrace::views::tui {
namespace {

constexpr std::size_t kLeastText = 24;   // Of a column whose texts are longer.
constexpr std::size_t kPercentRoom = 6;  // At the end of the status row.
constexpr std::size_t kGaugeWidth = 8;

Path split_path(const std::string& whole) {
  Path path;
  for (std::size_t start = 0; start < whole.size();) {
    const std::size_t end = std::min(whole.find(RowTable::kPathSeparator, start), whole.size());
    path.push_back(whole.substr(start, end - start));
    start = end + RowTable::kPathSeparator.size();
  }
  return path;
}

// Outer functions go first, and whole.
std::string fit_path(const std::string& whole, std::size_t width) {
  const std::string ellipsis(glyphs().ellipsis);
  const std::size_t room = width - std::min(width, width_of(ellipsis));
  const std::string_view end = end_of(whole, room);
  const std::size_t cut = end.find(RowTable::kPathSeparator);
  if (cut != end.npos) return ellipsis + std::string(end.substr(cut));
  const Path path = split_path(whole);
  const std::string gap = path.size() > 1 ? ellipsis + std::string(RowTable::kPathSeparator) : "";
  return gap + shorten(path.back(), width - std::min(width, width_of(gap)));
}

// One that only CSV and JSON have is named after its key.
std::string label_of(const RowTable::Column& column) {
  if (!column.header.empty()) return column.header;
  std::string label = column.key;
  if (label.ends_with("_ns")) label.resize(label.size() - 3);
  std::replace(label.begin(), label.end(), '_', ' ');
  label.front() = static_cast<char>(std::toupper(label.front()));
  return label;
}

bool holds_functions(const RowTable::Column& column) {
  return column.key == "function" || column.header == "Function";
}

// One column, the subject, says what a row is about and is always on the screen. Left and Right
// scroll through the others.
class TopicWindow : public ListWindow {
 public:
  TopicWindow(const Topic& topic, TopicReport report, Tell tell)
      : topic_(topic), report_(std::move(report)), tell_(std::move(tell)) {
    if (report_.refusal) report_.warnings.emplace_back(report_.refusal->what());
    std::erase_if(report_.tables, [&](const TopicTable& table) { return table.rows.empty(); });
    if (report_.tables.empty()) {
      report_.tables.push_back(
          {"", report_.refusal ? "Not known for these filters" : "Nothing", RowTable({}), 0, ""});
    }
    show_table(0);
  }

  std::string header() override {
    Line line;
    for (const auto [at, width] : layout_) {
      std::string title = (sort_key_ == shown_[at] ? "*" : "") + column(at).header;
      for (char& letter : title) letter = static_cast<char>(std::toupper(letter));
      line.append(cell_of(at, width, {title}));
      if (shown_[at] == gauge_) line.add({std::string(kGaugeWidth + 1, ' ')});
    }
    std::string text;
    for (const Span& span : line.spans()) text += span.text;
    return text.substr(0, text.find_last_not_of(' ') + 1);
  }

  // The keys are not given up for the title.
  std::string summary() override {
    std::string keys;
    if (report_.tables.size() > 1) {
      keys += fmt::format("  [{}/{}: Tab]", current_ + 1, report_.tables.size());
    }
    if (!report_.warnings.empty() || !report_.notes.empty()) {
      keys += report_.warnings.empty() ? "  [notes: w]" : "  [WARNINGS: w]";
    }
    if (skipped_ > 0 || has_more_) {
      keys += !has_more_     ? "  [more: Left]"
              : skipped_ > 0 ? "  [more: Left, Right]"
                             : "  [more: Right]";
    }
    const std::size_t room = width_ - std::min(width_, width_of(keys) + kPercentRoom);
    std::string title = displayable(table().title);
    if (std::string both = fmt::format("{}: {}", topic_.title, title);
        !title.starts_with(topic_.title) && width_of(both) <= room) {
      title = std::move(both);
    }
    if (width_of(title) <= room) return title + keys;
    const std::string_view ellipsis = glyphs().ellipsis;
    return fmt::format("{}{}{}", start_of(title, room - std::min(room, width_of(ellipsis))),
                       ellipsis, keys);
  }

  std::vector<Line> body(Size size, Search& search) override {
    width_ = size.width;
    search_ = &search;
    lay_out();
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
        if (has_more_) skipped_++;
        return;
      case Key::kLeft:
        if (skipped_ > 0) skipped_--;
        return;
      default:
        return ListWindow::press(key);
    }
  }

  void click_header(std::size_t position) override {
    std::size_t end = 0;
    for (const auto [at, width] : layout_) {
      end += margins_of(at) + width;
      if (position < end) return sort_by(shown_[at]);
    }
  }

  std::string table_name() const override { return table().name; }
  void choose_table(const std::string& name) override {
    for (std::size_t index = 0; index < report_.tables.size(); index++) {
      if (index != current_ && report_.tables[index].name == name) return show_table(index);
    }
  }

  // So that the keys for a function work on that of the row, even if no column shows it.
  Path path() override {
    if (order_.empty()) return {};
    const std::vector<RowTable::Column>& columns = table().rows.columns();
    Path found;
    for (std::size_t index = 0; index < columns.size(); index++) {
      const bool is_path = columns[index].kind == RowTable::kPath;
      if (!is_path && !(holds_functions(columns[index]) && found.empty())) continue;
      Path path = split_path(displayable(cell_text(RowTable::kText, value(cursor(), index))));
      if (!path.empty()) found = std::move(path);
    }
    return found;
  }

 private:
  struct Placed {
    std::size_t at, width;
  };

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
    skipped_ = 0;
    subject_ = find_subject();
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

  std::optional<std::size_t> find_subject() const {
    std::optional<std::size_t> last_text;
    for (std::size_t at = 0; at < shown_.size(); at++) {
      if (column(at).key == "name" || column(at).key == "dataset") return at;
      if (column(at).is_text()) last_text = at;
    }
    return last_text;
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
    // An order is of little use without its column.
    const auto is_key = [&](const Placed& placed) { return shown_[placed.at] == sort_key_; };
    if (std::any_of(layout_.begin(), layout_.end(), is_key)) return;
    for (skipped_ = 0; sort_key_; skipped_++) {
      lay_out();
      if (!has_more_ || std::any_of(layout_.begin(), layout_.end(), is_key)) break;
    }
  }

  std::size_t margins_of(std::size_t at) const {
    return 2 + (shown_[at] == gauge_ ? kGaugeWidth + 1 : 0);
  }

  std::size_t least_width(std::size_t at) const {
    return column(at).is_text() ? std::min(widths_[at], kLeastText) : widths_[at];
  }

  // As many columns as fit. Their texts then share what is left, the subject's first.
  void lay_out() {
    std::size_t used = subject_ ? margins_of(*subject_) + least_width(*subject_) : 0;
    layout_.clear();
    has_more_ = false;
    for (std::size_t at = 0, others = 0; at < shown_.size(); at++) {
      if (at != subject_) {
        if (others++ < skipped_ || has_more_) continue;
        const std::size_t needed = margins_of(at) + least_width(at);
        has_more_ = used + needed > width_ && others > skipped_ + 1;
        if (has_more_) continue;
        used += needed;
      }
      layout_.push_back({at, least_width(at)});
    }
    for (const bool is_subject : {true, false}) {
      for (auto& [at, width] : layout_) {
        if ((at == subject_) != is_subject) continue;
        const std::size_t more = std::min(widths_[at] - width, width_ - std::min(width_, used));
        width += more;
        used += more;
      }
    }
  }

  Line cell_of(std::size_t at, std::size_t width, Span content) const {
    const std::size_t needed = width_of(content.text);
    if (!column(at).is_text()) {
      return Line(std::string(2 + width - std::min(width, needed), ' ')).add(std::move(content));
    }
    if (needed > width && column(at).kind == RowTable::kPath) {
      content.text = fit_path(content.text, width);
    } else if (needed > width && holds_functions(column(at))) {
      content.text = shorten(content.text, width);
    } else if (needed > width && column(at).key != "name" && column(at).key != "error") {
      // Files, datasets and places differ at their ends.
      const std::string ellipsis(glyphs().ellipsis);
      content.text = ellipsis + std::string(end_of(content.text, width - width_of(ellipsis)));
    }
    return Line("  ").add(std::move(content)).abridge(2 + width);
  }

  std::size_t row_count() override { return order_.size(); }

  bool matches(std::size_t index, Search& search) override {
    for (std::size_t at = 0; at < shown_.size(); at++) {
      if (column(at).is_text() && search.matches(text_at(index, at))) return true;
    }
    return false;
  }

  Row row(std::size_t index) override {
    Line line;
    for (const auto [at, width] : layout_) {
      Span content{text_at(index, at)};
      if (column(at).is_text() && search_->matches(content.text)) {
        content.style = Style::kMatch;
      }
      line.append(cell_of(at, width, std::move(content)));
      if (shown_[at] != gauge_) continue;
      const double share = largest_ > 0 ? magnitude(value(index, *gauge_)) / largest_ : 0;
      line.add({" "}).append(
          Line(bar(share, kGaugeWidth), Style::kGauge).fit(kGaugeWidth, Style::kGauge));
    }
    return {.fields = std::move(line)};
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
      if (!text.empty()) lines.push_back(label_of(columns[index]) + ": " + text);
    }
    tell_("This row: (press any key to exit)", lines);
  }

  void tell_warnings() {
    std::vector<std::string> lines;
    lines.reserve(report_.warnings.size() + report_.notes.size());
    for (const std::string& text : report_.warnings) lines.push_back("WARN: " + displayable(text));
    for (const std::string& text : report_.notes) lines.push_back(displayable(text));
    if (lines.empty()) lines.emplace_back("There are none.");
    tell_("Warnings and notes: (press any key to exit)", lines);
  }

  const Topic& topic_;
  TopicReport report_;
  const Tell tell_;
  const Search* search_ = nullptr;  // The browser's, which outlives this.
  std::size_t current_ = 0, width_ = 0;

  // Of the current table.
  std::vector<std::size_t> shown_, widths_;  // Its columns.
  std::vector<std::size_t> order_;           // Its rows.
  std::optional<std::size_t> sort_key_, gauge_;
  std::optional<std::size_t> subject_;  // Into shown_.
  std::size_t skipped_ = 0;             // Columns that are scrolled out on the left.
  std::vector<Placed> layout_;
  bool has_more_ = false;  // On the right.
  double largest_ = 0;     // In the column of the gauge.
};

}  // namespace

std::unique_ptr<Window> topic_window(Recording& recording, const Topic& topic, Tell tell) {
  return std::make_unique<TopicWindow>(
      topic, topic.report({recording.scope(), recording.names(), {}}), std::move(tell));
}

}  // namespace mixtrace::views::tui
