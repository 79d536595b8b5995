#include "views/tui/line.h"

#include <fmt/core.h>
#include <langinfo.h>

#include <algorithm>
#include <cmath>
#include <cwchar>

#include "utils/text.h"

namespace mixtrace::views::tui {
namespace {

bool is_utf8() { return std::string_view(::nl_langinfo(CODESET)) == "UTF-8"; }

struct Letter {
  std::size_t size = 1;
  int width = 1;  // Negative if it cannot be shown.
};

Letter first_letter(std::string_view text) {
  if (static_cast<unsigned char>(text.front()) < 0x80) return {};
  std::mbstate_t state{};
  wchar_t letter = 0;
  const std::size_t size = std::mbrtowc(&letter, text.data(), text.size(), &state);
  if (size > text.size() || !is_utf8()) return {.width = -1};
  return {size, ::wcwidth(letter)};
}

// Puts an ellipsis for what is inside each outermost pair of these brackets.
std::string collapse(std::string_view name, char opening, char closing) {
  constexpr std::string_view kOperator = "operator";
  std::string result;
  std::size_t depth = 0;
  std::size_t start = 0;
  for (std::size_t index = 0; index < name.size();) {
    std::size_t size = 1;
    if (name.substr(index).starts_with(kOperator)) {
      size = name.substr(index).find_first_not_of("<>=-", kOperator.size());
    } else if (name[index] == opening && depth++ == 0) {
      start = index;
    } else if (name[index] == closing && depth > 0 && --depth == 0) {
      result += opening;
      if (index > start + 1) result += glyphs().ellipsis;
    }
    const std::string_view piece = name.substr(index, size);
    if (depth == 0) result += piece;
    index += piece.size();
  }
  return depth == 0 ? result : result.append(name.substr(start));
}

}  // namespace

Line& Line::add(Span span) {
  width_ += width_of(span.text);
  if (!span.text.empty()) spans_.push_back(std::move(span));
  return *this;
}

Line& Line::append(const Line& line) {
  for (const Span& span : line.spans_) add(span);
  return *this;
}

Line& Line::fit(std::size_t width, Style filling) {
  while (width_ > width) {
    Span last = std::move(spans_.back());
    spans_.pop_back();
    width_ -= width_of(last.text);
    last.text.resize(start_of(last.text, width - std::min(width, width_)).size());
    if (width_ < width) add(std::move(last));
  }
  return add({std::string(width - width_, ' '), filling});
}

Line& Line::abridge(std::size_t width) {
  const std::size_t mark = width_of(glyphs().ellipsis);
  if (width_ <= width || width <= mark) return fit(width);
  return fit(width - mark).add({std::string(glyphs().ellipsis), Style::kDim});
}

Line& Line::select() {
  // A bar would turn inside out.
  for (Span& span : spans_) span.selected = span.style != Style::kGauge;
  return *this;
}

const Glyphs& glyphs() {
  static constexpr Glyphs kUnicode{"│", "─", "├", "└", "▶", "…", "┌", "┐", "┘"};
  static constexpr Glyphs kAscii{"|", "-", "+", "`", ">", "..", ".", ".", "'"};
  return is_utf8() ? kUnicode : kAscii;
}

std::string displayable(std::string_view text) {
  const std::string safe = printable(text);
  std::string result;
  for (std::string_view rest = safe; !rest.empty();) {
    const Letter letter = first_letter(rest);
    if (letter.width >= 0) result += rest.substr(0, letter.size);
    for (std::size_t index = 0; letter.width < 0 && index < letter.size; index++) {
      result += fmt::format("\\x{:02x}", static_cast<unsigned char>(rest[index]));
    }
    rest.remove_prefix(letter.size);
  }
  return result;
}

std::size_t width_of(std::string_view text) {
  std::size_t width = 0;
  while (!text.empty()) {
    const Letter letter = first_letter(text);
    width += std::abs(letter.width);
    text.remove_prefix(letter.size);
  }
  return width;
}

std::string_view start_of(std::string_view text, std::size_t width) {
  std::size_t size = 0;
  for (std::size_t used = 0; size < text.size();) {
    const Letter letter = first_letter(text.substr(size));
    used += std::abs(letter.width);
    if (used > width) break;
    size += letter.size;
  }
  return text.substr(0, size);
}

std::string_view end_of(std::string_view text, std::size_t width) {
  for (std::size_t left = width_of(text); left > width;) {
    const Letter letter = first_letter(text);
    left -= std::abs(letter.width);
    text.remove_prefix(letter.size);
  }
  return text;
}

std::vector<std::string> wrap(std::string_view text, std::size_t width) {
  std::vector<std::string> rows;
  while (!text.empty()) {
    std::string_view row = start_of(text, std::max<std::size_t>(width, 2));
    const std::size_t blank = row.rfind(' ');
    if (row.size() < text.size() && blank != row.npos && blank > row.size() / 2) {
      row = row.substr(0, blank + 1);
    }
    text.remove_prefix(rows.emplace_back(row).size());
  }
  return rows;
}

std::string shorten(std::string name, std::size_t width) {
  // A remark, unlike parameters, is all that tells it from its namesake.
  if (const std::size_t remark = name.rfind(" (");
      width_of(name) > width && remark != name.npos && name.find_first_of("(<") == remark + 1) {
    const std::string end = std::string(glyphs().ellipsis) + name.substr(remark + 1);
    if (width_of(end) <= width) return end;
    name = name.substr(remark + 2, name.size() - remark - 3);
  }
  if (width_of(name) > width) name = collapse(name, '<', '>');
  if (width_of(name) > width) name = collapse(name, '(', ')');
  if (width_of(name) <= width) return name;

  const std::string ellipsis(glyphs().ellipsis);
  if (width <= width_of(ellipsis) + 1) return std::string(start_of(name, width));
  const std::size_t room = width - width_of(ellipsis);
  const std::string_view end = end_of(name, room);
  if (const std::size_t scope = end.find("::"); scope != end.npos) {
    return ellipsis + std::string(end.substr(scope + 2));
  }
  const std::size_t last_scope = name.rfind("::");
  if (last_scope != name.npos) name.erase(0, last_scope + 2);
  return width_of(name) <= width ? name : std::string(start_of(name, room)) + ellipsis;
}

std::string bar(double share, std::size_t width) {
  constexpr std::string_view kEighths[] = {"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"};
  const auto eighths = static_cast<std::size_t>(
      std::lround(std::clamp(share, 0.0, 1.0) * static_cast<double>(width * 8)));
  std::string text;
  if (!is_utf8()) return text.append((eighths + 4) / 8, '#');
  for (std::size_t column = 0; column < eighths / 8; column++) text += "█";
  return text.append(kEighths[eighths % 8]);
}

}  // namespace mixtrace::views::tui
