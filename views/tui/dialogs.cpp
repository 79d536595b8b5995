#include "views/tui/dialogs.h"

#include <fmt/core.h>

#include <algorithm>
#include <climits>
#include <cwchar>
#include <iterator>

namespace mixtrace::views::tui {
namespace {

constexpr std::size_t kWideBox = 76;
constexpr std::size_t kListBox = 52;
constexpr std::size_t kProgressBar = 30;
constexpr int kControlU = 21;

constexpr std::string_view kHelp[][2] = {
    {"WINDOWS", "MOVING"},
    {"G g   Call graph; of this function", "j k   Down, up; also ARROW, PgUp/Dn"},
    {"R r   Report; at this function", "n p   Next, previous sibling"},
    {"F     Flame graph", "u l   Parent; slowest child"},
    {"B     Callers of each function", "z     Centre this row"},
    {"T t   Replay; at the slowest call", "[ ]   Replay: previous, next thread"},
    {"I S   Info and warnings; sessions", "/     Search; Esc cancels"},
    {"M W   Job: min, mean, max; waits", "> <   Next, previous match; also N P"},
    {"1-4   Regions, memory, I/O, async", "Tab w In those: next table; warnings"},
    {"5 a   Hot lines; of this function", ""},
    {"", ""},
    {"CHOOSING", "FOLDING"},
    {"L     Change the filters", "Enter Fold, unfold, zoom or select"},
    {"K     Job: choose a rank, or all", "c e   Collapse, expand the children"},
    {"f     Choose the columns", "C E   The same for all descendants"},
    {"s     Sort by the next column", "v     Debug status row"},
    {"i     Full name, source and values", "h ?   Help"},
    {"O     Open it in $EDITOR", "q     Quit"},
};

Line title_line(const std::string& title) { return Line().add({.text = title, .bold = true}); }

std::string repeated(std::string_view glyph, std::size_t count) {
  std::string text;
  for (; count > 0; count--) text += glyph;
  return text;
}

bool is_inside_letter(const std::string& text, std::size_t index) {
  return index < text.size() && (static_cast<unsigned char>(text[index]) & 0xc0) == 0x80;
}

// A line of text that is being typed.
struct Entry {
  std::string text;
  std::size_t point = text.size();

  std::size_t before() const {
    std::size_t index = point;
    while (index > 0 && is_inside_letter(text, --index)) {
    }
    return index;
  }
  std::size_t after() const {
    std::size_t index = point;
    while (index < text.size() && is_inside_letter(text, ++index)) {
    }
    return index;
  }
  void erase(std::size_t begin, std::size_t end) { text.erase(point = begin, end - begin); }

  void press(int key) {
    if (key == Key::kLeft) point = before();
    if (key == Key::kRight) point = after();
    if (key == Key::kHome) point = 0;
    if (key == Key::kEnd) point = text.size();
    if (key == Key::kDelete) erase(point, after());
    if (key == kControlU) erase(0, point);
    if (key == Key::kBackspace) return erase(before(), point);
    if (key < ' ' || key >= Key::kUp) return;
    char bytes[MB_LEN_MAX];
    std::mbstate_t state{};
    const std::size_t size = std::wcrtomb(bytes, key, &state);
    if (size > sizeof bytes) return;
    text.insert(point, bytes, size);
    point += size;
  }
};

// Returns whether the key is one that moves through a list.
bool move(int key, std::size_t page, std::size_t last, std::size_t& place) {
  const bool by_page = key == Key::kPageUp || key == Key::kPageDown;
  const std::size_t step = key == Key::kHome || key == Key::kEnd ? last : by_page ? page : 1;
  for (const int up : {Key::kUp, Key::kWheelUp, Key::kPageUp, Key::kHome, Key::Code{'k'}}) {
    if (key != up) continue;
    place -= std::min(place, step);
    return true;
  }
  for (const int down : {Key::kDown, Key::kWheelDown, Key::kPageDown, Key::kEnd, Key::Code{'j'}}) {
    if (key != down) continue;
    place = std::min(place + step, last);
    return true;
  }
  return false;
}

}  // namespace

void Dialogs::help() {
  page("Help: (press any key to exit)", [](std::size_t width) {
    std::vector<std::string> rows;
    if (width == kWideBox) {
      for (const auto& [left, right] : kHelp) rows.push_back(fmt::format("{:39}{}", left, right));
      return rows;
    }
    for (const int side : {0, 1}) {
      for (const auto& row : kHelp) rows.emplace_back(row[side]);
      rows.emplace_back();
    }
    return rows;
  });
}

void Dialogs::tell(const std::string& title, const std::vector<std::string>& paragraphs) {
  page(title, [&](std::size_t /*width*/) { return paragraphs; });
}

void Dialogs::page(const std::string& title,
                   const std::function<std::vector<std::string>(std::size_t)>& paragraphs_for) {
  for (std::size_t top = 0;;) {
    const std::size_t width = inner_width(kWideBox);
    std::vector<std::string> rows;
    for (const std::string& paragraph : paragraphs_for(width)) {
      for (std::string& row : wrap(paragraph + (paragraph.empty() ? " " : ""), width)) {
        rows.push_back(std::move(row));
      }
    }
    const std::size_t height = std::min(rows.size(), std::max<std::size_t>(inner_height(), 3) - 2);
    const std::size_t last = rows.size() - height;
    top = std::min(top, last);
    std::vector<Line> lines{title_line(title),
                            Line(last > 0 ? "(j and k scroll)" : "", Style::kDim)};
    for (std::size_t row = top; row < top + height; row++) lines.emplace_back(rows[row]);
    backdrop_();
    draw_box(lines, width);
    terminal_.show();
    const int key = terminal_.next_key().code;
    if (key != Key::kRedraw && (last == 0 || !move(key, height, last, top))) return;
  }
}

std::optional<std::string> Dialogs::ask(const std::string& title, const std::string& hint,
                                        std::string text, const std::string& complaint) {
  for (Entry entry{std::move(text)};;) {
    const std::size_t width = inner_width(kWideBox);
    const std::string before(end_of(displayable(entry.text.substr(0, entry.point)),
                                    std::max<std::size_t>(width, 3) - 3));
    std::vector<Line> lines{title_line(title), Line(hint, Style::kDim), Line(),
                            Line("> " + before + displayable(entry.text.substr(entry.point)))};
    if (!complaint.empty()) lines.emplace_back();
    for (std::string& row : wrap(displayable(complaint), width)) {
      lines.emplace_back(std::move(row), Style::kWarning);
    }
    backdrop_();
    const Place place = draw_box(lines, width);
    terminal_.show_with_cursor(place.row + 3, place.column + 2 + width_of(before));
    const int key = terminal_.next_key().code;
    if (key == Key::kEnter) return entry.text;
    if (key == Key::kEscape) return std::nullopt;
    entry.press(key);
  }
}

std::optional<std::size_t> Dialogs::choose(const std::string& title,
                                           const std::vector<std::string>& entries,
                                           std::size_t cursor) {
  const std::vector<Line> head{title_line(title), Line("Enter chooses, Esc closes", Style::kDim),
                               Line()};
  while (true) {
    const int key = run_list(head, entries, cursor).code;
    if (key == Key::kEnter || key == Key::kClick) return cursor;
    if (key == Key::kEscape || key == 'q') return std::nullopt;
  }
}

bool Dialogs::choose_columns(const std::string& mode, Columns& columns) {
  const std::vector<Line> head{title_line("Customize fields in " + mode + " mode"),
                               Line("Space checks, Enter applies, f or q closes", Style::kDim),
                               Line()};
  const auto entry = [](bool shown, const std::string& header) {
    return fmt::format("[ {} ] {}", shown ? 'x' : ' ', header);
  };
  Columns draft = columns;
  for (std::size_t cursor = 0;;) {
    std::vector<std::string> entries;
    entries.reserve(draft.fields.size());
    for (const Columns::Field& field : draft.fields) {
      entries.push_back(entry(field.shown, field.header));
    }
    entries.push_back(entry(draft.gauges, "PERCENT AND BAR"));
    const int key = run_list(head, entries, cursor).code;
    if (key == ' ' || key == Key::kClick) {
      bool& shown = cursor < draft.fields.size() ? draft.fields[cursor].shown : draft.gauges;
      shown = !shown;
    }
    if (key == Key::kEscape || key == 'f' || key == 'q') return false;
    if (key != Key::kEnter) continue;
    columns = std::move(draft);
    return true;
  }
}

void Dialogs::show_progress(const std::string& label, unsigned percent) {
  Line gauge(bar(percent / 100.0, kProgressBar), Style::kGauge);
  gauge.fit(kProgressBar).add({fmt::format("{:4}%", percent)});
  draw_box({title_line(displayable(label)), gauge, Line("Esc cancels", Style::kDim)},
           inner_width(gauge.width()));
  terminal_.show();
}

std::size_t Dialogs::inner_width(std::size_t wanted) const {
  return std::min(wanted, std::max<std::size_t>(terminal_.size().width, 5) - 4);
}

std::size_t Dialogs::inner_height() const {
  return std::max<std::size_t>(terminal_.size().height, 5) - 4;
}

Dialogs::Place Dialogs::draw_box(const std::vector<Line>& lines, std::size_t width) {
  const Size screen = terminal_.size();
  const std::size_t top = (screen.height - std::min(screen.height, lines.size() + 2)) / 2;
  const std::size_t left = (screen.width - std::min(screen.width, width + 4)) / 2;
  const Glyphs& glyph = glyphs();
  const std::string rule = repeated(glyph.horizontal, width + 2);
  std::size_t row = top;
  terminal_.put(row++, left, Line(fmt::format("{}{}{}", glyph.top_left, rule, glyph.top_right)));
  for (Line line : lines) {
    terminal_.put(row++, left,
                  Line(fmt::format("{} ", glyph.vertical))
                      .append(line.fit(width))
                      .add({fmt::format(" {}", glyph.vertical)}));
  }
  terminal_.put(row, left,
                Line(fmt::format("{}{}{}", glyph.last_branch, rule, glyph.bottom_right)));
  return {top + 1, left + 2};
}

Key Dialogs::run_list(const std::vector<Line>& head, const std::vector<std::string>& entries,
                      std::size_t& cursor) {
  while (true) {
    const std::size_t width = inner_width(kListBox);
    const std::size_t height =
        std::min(entries.size(), std::max(inner_height(), head.size() + 1) - head.size());
    const std::size_t top =
        std::min(cursor - std::min(cursor, height / 2), entries.size() - height);
    std::vector<Line> lines = head;
    for (std::size_t index = top; index < top + height; index++) {
      Line& line = lines.emplace_back(entries[index]).fit(width);
      if (index == cursor) line.select();
    }
    backdrop_();
    const std::size_t first_row = draw_box(lines, width).row + head.size();
    terminal_.show();
    const Key key = terminal_.next_key();
    if (key.code == Key::kClick) {
      if (key.row < first_row || key.row >= first_row + height) continue;
      cursor = top + key.row - first_row;
    }
    if (!move(key.code, height, entries.size() - 1, cursor)) return key;
  }
}

}  // namespace mixtrace::views::tui
