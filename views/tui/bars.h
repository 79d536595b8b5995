// The rows above and below a window.
#pragma once

#include <cstddef>
#include <string>

#include "views/tui/line.h"
#include "views/tui/recording.h"
#include "views/tui/window.h"

namespace mixtrace::views::tui {

// With `right` at its right end, which may take what `left` does not need, or else a third.
Line bar_line(const std::string& left, const std::string& right, std::size_t width);

struct Status {
  Recording& recording;
  Window& window;
  Search& search;
  bool shows_position = false;
};

// After `start`, what there is to say of the cursor's row or of the search, and how far down it is.
Line status_line(const Status& status, const std::string& start, std::size_t width);

}  // namespace mixtrace::views::tui
