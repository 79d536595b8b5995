#include "views/tui/bars.h"

#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <string_view>

#include "utils/files.h"
#include "utils/text.h"

namespace mixtrace::views::tui {
namespace {

std::string function_status(const Status& status, FunctionId id, std::size_t room) {
  const trace::Function& function = status.recording.scope().function(id);
  const std::string name = status.recording.full_name(id);
  const bool adds_name = name != status.recording.name(id) || status.window.shortened_function();
  const auto fits = [&](const std::string& place) {
    return width_of(place) + (adds_name ? 2 + width_of(name) : 0) <= room;
  };
  const auto at_line = [&](std::string_view file) {
    return fmt::format("{} [line:{}]", displayable(file), function.line);
  };
  std::string place = function.file.empty() ? status.window.summary() : at_line(function.file);
  if (!fits(place) && !function.file.empty()) place = at_line(file_name(function.file));
  if (!adds_name) return place;
  // Unlike the row, this keeps the start of the name.
  return !fits(place) && function.file.empty() ? name : place + "  " + name;
}

std::string search_status(const Status& status, std::size_t room) {
  const std::optional<std::size_t> count = status.window.count_matches(status.search);
  const std::string start =
      fmt::format("searching \"{}\"  ({}use '<' and '>'", status.search.text(),
                  count ? fmt::format("{} match, ", *count) : "");
  const std::string end = " keys to navigate)";
  return start + (width_of(start + end) <= room ? end : ")");
}

std::string status_text(const Status& status, std::size_t room) {
  if (status.shows_position) {
    const auto [top, cursor, size] = status.window.position();
    return fmt::format("top: {}, curr: {}, last: {}", top, cursor,
                       std::max<std::size_t>(size, 1) - 1);
  }
  if (!status.search.text().empty()) return search_status(status, room);
  const std::optional<FunctionId> function = status.window.function();
  return function ? function_status(status, *function, room) : status.window.summary();
}

}  // namespace

Line bar_line(const std::string& left, const std::string& right, std::size_t width) {
  const std::size_t room = std::max(width - std::min(width, width_of(left)), width / 3);
  const std::string ellipsis(glyphs().ellipsis), gap = "  " + ellipsis;
  const std::string end = width_of(right) <= room || room <= width_of(gap)
                              ? std::string(end_of(right, room))
                              : gap + std::string(end_of(right, room - width_of(gap)));
  const std::size_t rest = width - width_of(end);
  Line line(width_of(left) <= rest || rest <= width_of(ellipsis)
                ? left
                : std::string(start_of(left, rest - width_of(ellipsis))) + ellipsis,
            Style::kBar);
  return line.fit(rest, Style::kBar).add({end, Style::kBar});
}

Line status_line(const Status& status, const std::string& start, std::size_t width) {
  const auto [top, cursor, count] = status.window.position();
  const std::string percent = fmt::format(" {:3}% ", count < 2 ? 0 : cursor * 100 / (count - 1));
  const std::size_t room = width - std::min(width, start.size() + percent.size());
  return bar_line(start + status_text(status, room), percent, width);
}

}  // namespace mixtrace::views::tui
