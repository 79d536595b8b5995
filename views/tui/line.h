// Styled text for one row of the screen. Widths are in columns, by the locale in force.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace mixtrace::views::tui {

// What a piece of text is. The terminal chooses how that looks.
enum class Style : std::uint8_t {
  kPlain,
  kBar,  // The header and the status row.
  kDim,
  kMilliseconds,
  kSeconds,
  kPython,
  kEvent,
  kWarning,
  kGauge,
  kMatch,
  kFlame,                     // And the three after it, so that neighbours differ.
  kFlamePython = kFlame + 4,  // And the one after it.
  kFlameEvent = kFlamePython + 2,
  kFlameMatch,
};

struct Span {
  std::string text;  // Has been through displayable().
  Style style = Style::kPlain;
  bool bold = false;
  bool selected = false;
};

class Line {
 public:
  Line() = default;
  explicit Line(std::string text, Style style = Style::kPlain) { add({std::move(text), style}); }

  Line& add(Span span);
  Line& append(const Line& line);
  // Cuts it, or fills it with blanks, to just this width.
  Line& fit(std::size_t width, Style filling = Style::kPlain);
  // Likewise, but an ellipsis shows that something was cut.
  Line& abridge(std::size_t width);
  Line& select();

  const std::vector<Span>& spans() const { return spans_; }
  std::size_t width() const { return width_; }

 private:
  std::vector<Span> spans_;
  std::size_t width_ = 0;
};

// Box-drawing characters in a UTF-8 locale, and ASCII in any other.
struct Glyphs {
  std::string_view vertical, horizontal, branch, last_branch, folded, ellipsis;
  std::string_view top_left, top_right, bottom_right;
};
const Glyphs& glyphs();

// Foreign text, with \xNN for whatever the terminal would obey or the locale cannot show.
std::string displayable(std::string_view text);

std::size_t width_of(std::string_view text);
// The longest start, and the longest end, that is at most so wide.
std::string_view start_of(std::string_view text, std::size_t width);
std::string_view end_of(std::string_view text, std::size_t width);
// Rows of at most that width, broken at blanks where possible.
std::vector<std::string> wrap(std::string_view text, std::size_t width);

// Makes a function's name fit. Template arguments go first, then parameters, then outer scopes.
std::string shorten(std::string name, std::size_t width);

// A bar of at most `width` columns for a share from 0 to 1.
std::string bar(double share, std::size_t width);

}  // namespace mixtrace::views::tui
