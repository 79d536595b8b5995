// The screen, the keyboard and the mouse. Nothing else knows of curses.
#pragma once

#include <cstddef>
#include <deque>
#include <functional>
#include <optional>

#include "views/tui/line.h"

struct screen;

namespace mixtrace::views::tui {

struct Size {
  std::size_t width = 0, height = 0;
};

struct Key {
  // Any other code is that of a character.
  enum Code : int {
    kEnter = '\n',
    kEscape = 27,
    kBackspace = 127,
    kUp = 0x110000,
    kDown,
    kLeft,
    kRight,
    kPageUp,
    kPageDown,
    kHome,
    kEnd,
    kDelete,
    kClick,
    kWheelUp,
    kWheelDown,
    kRedraw,  // The size may have changed.
  };

  int code = kRedraw;
  std::size_t column = 0, row = 0;  // Of a click.
};

// Thrown when no key will ever come again.
struct Hangup {};

// Takes over the terminal, and gives it back on destruction or when a signal ends the process.
// There can be only one at a time.
class Terminal {
 public:
  // Throws Error if there is no terminal, or one that cannot do this.
  explicit Terminal(bool colour);
  Terminal(const Terminal&) = delete;
  Terminal& operator=(const Terminal&) = delete;
  ~Terminal();

  Size size() const;
  bool has_colour() const { return colour_; }

  // Drawing is unseen until show(). What lies outside the screen is dropped.
  void wipe();
  void put(std::size_t row, std::size_t column, Line line);
  void show();
  void show_with_cursor(std::size_t row, std::size_t column);

  Key next_key();
  // Does not wait. Other keys that have been typed stay for next_key().
  bool escape_was_typed();

  // Lets another program use the terminal meanwhile.
  void lend(const std::function<void()>& borrower);

 private:
  std::optional<Key> read_key(bool wait);

  ::screen* screen_ = nullptr;
  bool colour_ = false;
  std::deque<Key> typed_ahead_;
};

}  // namespace mixtrace::views::tui
