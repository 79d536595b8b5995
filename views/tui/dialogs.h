// Boxes over the window. Each takes the keys until it is answered.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "views/tui/terminal.h"
#include "views/tui/window.h"

namespace mixtrace::views::tui {

class Dialogs {
 public:
  // `backdrop` draws what lies behind, without showing it.
  Dialogs(Terminal& terminal, std::function<void()> backdrop)
      : terminal_(terminal), backdrop_(std::move(backdrop)) {}

  void help();
  // Wraps the paragraphs. Any key closes it, but for those that scroll a long text.
  void tell(const std::string& title, const std::vector<std::string>& paragraphs);

  // These give nothing, or false, if they are cancelled.
  std::optional<std::string> ask(const std::string& title, const std::string& hint,
                                 std::string text, const std::string& complaint = {});
  std::optional<std::size_t> choose(const std::string& title,
                                    const std::vector<std::string>& entries, std::size_t cursor);
  bool choose_columns(const std::string& mode, Columns& columns);

  // Over whatever is on the screen. Takes no key.
  void show_progress(const std::string& label, unsigned percent);

 private:
  struct Place {
    std::size_t row, column;  // Of the first of the lines.
  };

  void page(const std::string& title,
            const std::function<std::vector<std::string>(std::size_t width)>& paragraphs_for);
  std::size_t inner_width(std::size_t wanted) const;
  std::size_t inner_height() const;
  Place draw_box(const std::vector<Line>& lines, std::size_t width);
  // Moves the cursor through a list until another key comes, and returns that.
  // A click on an entry moves there and is returned.
  Key run_list(const std::vector<Line>& head, const std::vector<std::string>& entries,
               std::size_t& cursor);

  Terminal& terminal_;
  std::function<void()> backdrop_;
};

}  // namespace mixtrace::views::tui
