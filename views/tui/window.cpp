#include "views/tui/window.h"

#include <fmt/core.h>

#include <algorithm>

#include "utils/progress.h"
#include "views/common/remarks.h"
#include "views/table/uftrace_layout.h"

namespace mixtrace::views::tui {
namespace {

constexpr std::size_t kWheelRows = 3;
constexpr std::size_t kPercentWidth = 8;
constexpr std::size_t kBarWidth = 10;
constexpr std::size_t kNameRoom = 26;      // Gauges and indentation give way to this much.
constexpr std::size_t kNarrowTable = 100;  // Where gauges end if no name needs more.

std::size_t minus(std::size_t a, std::size_t b) { return a - std::min(a, b); }

std::size_t gauge_width(std::size_t room) {
  if (room >= kNameRoom + kPercentWidth + kBarWidth) return kPercentWidth + kBarWidth;
  return room >= kNameRoom + kPercentWidth ? kPercentWidth : 0;
}

}  // namespace

bool Search::matches(std::string_view text) const {
  return !text_.empty() && text.find(text_) != text.npos;
}

bool Search::matches(FunctionId function) {
  if (text_.empty()) return false;
  by_function_.resize(recording_->scope().metadata().functions.size());
  std::optional<bool>& known = by_function_[index_of(function)];
  if (!known) known = matches(recording_->name(function));
  return *known;
}

Detail Columns::detail() const {
  Detail detail = Detail::kSums;
  for (std::size_t index = 0; index < fields.size(); index++) {
    if (fields[index].shown || std::count(sort_keys.begin(), sort_keys.end(), index) > 0) {
      detail = std::max(detail, fields[index].detail);
    }
  }
  return detail;
}

Line cell_line(const RowTable::Column& column, const RowTable::Value& value) {
  const std::string text = "  " + uftrace_cell(column, value, /*colour=*/false);
  if (column.kind != RowTable::kDuration) return Line(text);
  const std::string unit = text.substr(text.size() - 2);
  return Line(text.substr(0, text.size() - 2))
      .add({unit, unit == "ms"   ? Style::kMilliseconds
                  : unit == " s" ? Style::kSeconds
                                 : Style::kPlain});
}

std::string cell_header(const Columns::Field& field, bool is_sorted) {
  return fmt::format("{:>{}}", (is_sorted ? "*" : "") + field.header, field.column.width + 2);
}

std::optional<std::size_t> find_round(std::size_t size, std::size_t from, bool forward,
                                      const std::function<bool(std::size_t)>& passes) {
  constexpr std::size_t kStride = 1 << 16;
  Progress progress("searching", size);
  for (std::size_t step = 1, index = from; step <= size; step++) {
    index = forward ? (index + 1 == size ? 0 : index + 1) : (index == 0 ? size : index) - 1;
    if (passes(index)) return index;
    if (step % kStride == 0) progress.advance(kStride);
  }
  return std::nullopt;
}

std::vector<Line> ListWindow::body(Size size, Search& search) {
  const std::size_t count = row_count();
  height_ = std::max<std::size_t>(size.height, 1);
  if (count == 0) return {Line("  (nothing to show)", Style::kDim)};
  if (std::exchange(centres_, false) && (cursor_ < top_ || cursor_ >= top_ + height_)) {
    top_ = minus(cursor_, height_ / 2);
  }
  if (count <= height_) top_ = 0;
  top_ = std::clamp(top_, minus(cursor_ + 1, height_), cursor_);

  std::vector<Row> rows;
  std::size_t longest = 0;
  for (std::size_t index = top_; index < std::min(count, top_ + height_); index++) {
    Row& added = rows.emplace_back(row(index));
    if (matches(index, search)) added.name.style = Style::kMatch;
    longest = std::max(longest, added.fields.width() + width_of(added.indent + added.prefix) +
                                    width_of(added.name.text) + added.suffix.width());
  }
  const Row& current = rows[cursor_ - top_];
  const std::size_t room = minus(size.width, current.fields.width());
  const bool has_gauges =
      std::any_of(rows.begin(), rows.end(), [](const Row& each) { return each.share.has_value(); });
  const std::size_t gauge = has_gauges ? gauge_width(room) : 0;
  const bool is_narrow = gauge > 0 && size.width > kNarrowTable && longest + gauge <= kNarrowTable;
  const std::size_t end = (is_narrow ? kNarrowTable : size.width) - gauge;
  const std::size_t slide = minus(width_of(current.indent), minus(room - gauge, kNameRoom));

  std::vector<Line> lines;
  for (Row& each : rows) {
    Line& line = lines.emplace_back(std::move(each.fields));
    const std::size_t indent = minus(width_of(each.indent), slide);
    line.add({std::string(end_of(each.indent, indent)), Style::kDim}).add({each.prefix});
    const std::size_t wanted = width_of(each.name.text);
    const std::size_t whole = line.width() + wanted + each.suffix.width();
    const std::size_t edge = each.share ? end : std::clamp(whole, end, size.width);
    const std::size_t left = minus(edge, line.width());
    if (each.is_function) {
      each.name.text =
          shorten(each.name.text, std::max(minus(left, each.suffix.width()), left * 2 / 3));
    }
    if (&each == &current) shortened_ = std::min(left, width_of(each.name.text)) < wanted;
    line.add(each.name).append(each.suffix).abridge(edge);
    if (each.share && gauge > 0) line.add({fmt::format("{:6.1f}% ", *each.share * 100)});
    line.fit(std::max(edge, end + std::min(gauge, kPercentWidth)));
    if (&each == &current) line.select();
    if (each.share) line.add({bar(*each.share, minus(gauge, kPercentWidth)), Style::kGauge});
  }
  return lines;
}

void ListWindow::press(const Key& key) {
  switch (key.code) {
    case Key::kUp:
    case 'k':
      return move_to(minus(cursor_, 1));
    case Key::kDown:
    case 'j':
      return move_to(cursor_ + 1);
    case Key::kPageUp:
    case Key::kPageDown:
      return scroll(key.code == Key::kPageDown, height_);
    case Key::kWheelUp:
    case Key::kWheelDown:
      return scroll(key.code == Key::kWheelDown, kWheelRows);
    case Key::kHome:
      return move_to(0);
    case Key::kEnd:
      return move_to(row_count());
    case 'z':
      top_ = minus(cursor_, height_ / 2);
      return;
    case Key::kClick:
      if (top_ + key.row >= row_count() || !takes_cursor(top_ + key.row)) return;
      return top_ + key.row == cursor_ ? press({Key::kEnter}) : move_to(top_ + key.row);
    default:
      return;
  }
}

std::optional<std::size_t> ListWindow::count_matches(Search& search) {
  std::size_t count = 0;
  for (std::size_t index = 0; index < row_count(); index++) count += matches(index, search) ? 1 : 0;
  return count;
}

bool ListWindow::find(Search& search, bool forward) {
  const std::optional<std::size_t> found = find_round(
      row_count(), cursor_, forward, [&](std::size_t index) { return matches(index, search); });
  if (found) jump_to(*found);
  return found.has_value();
}

void ListWindow::name_function(Recording& recording, FunctionId function, Row& row) {
  row.name.text = recording.name(function);
  row.is_function = true;
  row.name.style = recording.style(function);
  if (recording.is_python(function)) row.suffix.add({" [py]", Style::kDim});
}

void ListWindow::mark_estimates(const analysis::Estimates& estimates, Row& row) {
  if (estimates.starts > 0)
    row.suffix.add({fmt::format(" [{}]", kEstimatedStartRemark), Style::kDim});
  if (estimates.exits > 0) row.suffix.add({" [estimated]", Style::kDim});
}

void ListWindow::move_to(std::size_t index) {
  const bool upwards = index < cursor_;
  cursor_ = std::min(index, minus(row_count(), 1));
  // The first and the last row always take it.
  while (cursor_ > 0 && !takes_cursor(cursor_)) upwards ? cursor_-- : cursor_++;
}

void ListWindow::jump_to(std::size_t index) {
  move_to(index);
  centres_ = true;
}

void ListWindow::scroll(bool down, std::size_t rows) {
  top_ =
      down ? std::max(top_, std::min(top_ + rows, minus(row_count(), height_))) : minus(top_, rows);
  move_to(down ? cursor_ + rows : minus(cursor_, rows));
}

}  // namespace mixtrace::views::tui
