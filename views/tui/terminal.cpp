#include "views/tui/terminal.h"

#include <poll.h>
#include <termios.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <iterator>
#include <string>
#include <utility>
#include <vector>

#include "utils/error.h"
#include "utils/files.h"

#define NCURSES_NOMACROS
#define NCURSES_WIDECHAR 1
#include <curses.h>

namespace mixtrace::views::tui {
namespace {

constexpr int kEscapeDelayMs = 50;
constexpr int kControlL = 12;
constexpr short kDefault = -1;

struct Colours {
  short text = kDefault, ground = kDefault;
};

struct Look {
  attr_t without_colour;
  Colours of_8, of_256;
};

// By Style.
constexpr Look kLooks[] = {
    {A_NORMAL, {}, {}},
    {A_REVERSE, {COLOR_WHITE, COLOR_BLUE}, {231, 24}},
    {A_NORMAL, {}, {244}},
    {A_NORMAL, {COLOR_GREEN}, {COLOR_GREEN}},
    {A_NORMAL, {COLOR_YELLOW}, {COLOR_YELLOW}},
    {A_NORMAL, {COLOR_CYAN}, {38}},
    {A_NORMAL, {COLOR_GREEN}, {COLOR_GREEN}},
    {A_BOLD, {COLOR_RED}, {203}},
    {A_NORMAL, {COLOR_YELLOW}, {208}},
    {A_UNDERLINE, {COLOR_WHITE, COLOR_MAGENTA}, {16, 213}},
    {A_NORMAL, {COLOR_BLACK, COLOR_YELLOW}, {16, 214}},
    {A_NORMAL, {COLOR_BLACK, COLOR_RED}, {16, 209}},
    {A_NORMAL, {COLOR_BLACK, COLOR_YELLOW}, {16, 221}},
    {A_NORMAL, {COLOR_BLACK, COLOR_RED}, {16, 216}},
    {A_NORMAL, {COLOR_BLACK, COLOR_CYAN}, {16, 75}},
    {A_NORMAL, {COLOR_WHITE, COLOR_BLUE}, {16, 117}},
    {A_NORMAL, {COLOR_BLACK, COLOR_GREEN}, {16, 108}},
    {A_UNDERLINE, {COLOR_WHITE, COLOR_MAGENTA}, {16, 213}},
};
static_assert(std::size(kLooks) == static_cast<std::size_t>(Style::kFlameMatch) + 1);

constexpr std::pair<int, Key::Code> kSpecialKeys[] = {
    {KEY_UP, Key::kUp},
    {KEY_DOWN, Key::kDown},
    {KEY_LEFT, Key::kLeft},
    {KEY_RIGHT, Key::kRight},
    {KEY_PPAGE, Key::kPageUp},
    {KEY_NPAGE, Key::kPageDown},
    {KEY_HOME, Key::kHome},
    {KEY_END, Key::kEnd},
    {KEY_DC, Key::kDelete},
    {KEY_ENTER, Key::kEnter},
    {KEY_BACKSPACE, Key::kBackspace},
};

// Over ssh, TERM often names a relative of the real terminal, which spells these otherwise.
constexpr std::pair<const char*, int> kOtherSpellings[] = {
    {"\033[A", KEY_UP},   {"\033[B", KEY_DOWN}, {"\033[C", KEY_RIGHT}, {"\033[D", KEY_LEFT},
    {"\033[H", KEY_HOME}, {"\033OH", KEY_HOME}, {"\033[1~", KEY_HOME}, {"\033[F", KEY_END},
    {"\033OF", KEY_END},  {"\033[4~", KEY_END},
};

// All others end the process by default.
constexpr int kHarmlessSignals[] = {SIGCHLD, SIGCONT, SIGSTOP, SIGTSTP,
                                    SIGTTIN, SIGTTOU, SIGURG,  SIGWINCH};

// endwin() is not safe in a signal handler, so what it would do is prepared here.
struct {
  termios modes;
  std::string farewell;
  std::atomic<bool> is_lent{false};
  struct sigaction actions[NSIG];
} original;

void restore_and_die(int signal) {
  if (!original.is_lent) {
    write_all(STDOUT_FILENO, original.farewell);
    ::tcsetattr(STDIN_FILENO, TCSANOW, &original.modes);
  } else if (signal == SIGINT || signal == SIGQUIT) {
    return;  // It was meant for the borrower.
  }
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

bool is_fatal(int signal) {
  return std::count(std::begin(kHarmlessSignals), std::end(kHarmlessSignals), signal) == 0;
}

void catch_fatal_signals() {
  struct sigaction ours = {};
  ours.sa_handler = restore_and_die;
  sigfillset(&ours.sa_mask);
  for (int signal = 1; signal < NSIG; signal++) {
    ::sigaction(signal, nullptr, &original.actions[signal]);
    if (!is_fatal(signal) || original.actions[signal].sa_handler == SIG_IGN) continue;
    ::sigaction(signal, &ours, nullptr);
  }
}

void release_fatal_signals() {
  for (int signal = 1; signal < NSIG; signal++) {
    if (is_fatal(signal)) ::sigaction(signal, &original.actions[signal], nullptr);
  }
}

// Without its delays, which are written as $<2>. Empty if the terminal lacks it.
std::string capability(const char* name) {
  const char* value = ::tigetstr(name);
  std::string text = value == nullptr || value == reinterpret_cast<char*>(-1) ? "" : value;
  for (std::size_t start = 0; (start = text.find("$<", start)) != text.npos;) {
    text.erase(start, std::min(text.find('>', start), text.size() - 1) + 1 - start);
  }
  return text;
}

bool start_colours() {
  if (!::has_colors() || ::start_color() == ERR || ::use_default_colors() == ERR) return false;
  for (std::size_t pair = 1; pair < std::size(kLooks); pair++) {
    const Colours colours = COLORS >= 256 ? kLooks[pair].of_256 : kLooks[pair].of_8;
    ::init_pair(static_cast<short>(pair), colours.text, colours.ground);
  }
  return true;
}

Key key_of(const MEVENT& event) {
  if ((event.bstate & BUTTON4_PRESSED) != 0) return {Key::kWheelUp};
  if ((event.bstate & BUTTON5_PRESSED) != 0) return {Key::kWheelDown};
  if ((event.bstate & BUTTON1_PRESSED) == 0 || event.x < 0 || event.y < 0) return {};
  return {Key::kClick, static_cast<std::size_t>(event.x), static_cast<std::size_t>(event.y)};
}

// Curses announces events that came together only once, and gives the newest first. So the release
// of a quick click would hide its press.
Key take_mouse_keys(std::deque<Key>& later) {
  std::vector<Key> keys;
  for (MEVENT event{}; ::getmouse(&event) == OK;) {
    if (const Key key = key_of(event); key.code != Key::kRedraw) keys.push_back(key);
  }
  if (keys.empty()) return {};
  later.insert(later.end(), keys.rbegin() + 1, keys.rend());
  return keys.back();
}

bool input_has_ended() {
  pollfd input{.fd = STDIN_FILENO, .events = POLLIN};
  return ::poll(&input, 1, 0) > 0 && (input.revents & (POLLHUP | POLLERR | POLLNVAL)) != 0;
}

}  // namespace

Terminal::Terminal(bool colour) {
  constexpr const char* kCannot = "cannot start the TUI";
  if (::isatty(STDOUT_FILENO) == 0 || ::tcgetattr(STDIN_FILENO, &original.modes) != 0) {
    throw Error(kCannot,
                std::string(::isatty(STDOUT_FILENO) == 0 ? "standard output" : "standard input") +
                    " is not a terminal",
                "run it in one (with ssh, give -t), or use graph, report or replay");
  }
  catch_fatal_signals();  // First, or curses would install handlers of its own.
  screen_ = ::newterm(nullptr, stdout, stdin);
  if (screen_ == nullptr || capability("cup").empty()) {
    const bool is_known = screen_ != nullptr;
    if (is_known) ::endwin();
    release_fatal_signals();
    const char* name = std::getenv("TERM");
    throw Error(kCannot,
                name == nullptr ? "TERM is not set"
                                : "the terminal type '" + std::string(name) + "' " +
                                      (is_known ? "cannot move the cursor" : "is not known here"),
                "set TERM, as in TERM=xterm-256color");
  }
  original.farewell = (capability("kmous").empty() ? "" : "\033[?1006;1000l") + capability("sgr0") +
                      capability("cnorm") + capability("rmkx") + "\r\n" + capability("rmcup");

  ::cbreak();
  ::noecho();
  ::keypad(stdscr, true);
  ::curs_set(0);
  if (std::getenv("ESCDELAY") == nullptr) ::set_escdelay(kEscapeDelayMs);
  for (const auto& [spelling, key] : kOtherSpellings) {
    if (::key_defined(spelling) == 0) ::define_key(spelling, key);
  }
  ::mousemask(BUTTON1_PRESSED | BUTTON1_RELEASED | BUTTON4_PRESSED | BUTTON5_PRESSED, nullptr);
  ::mouseinterval(0);
  colour_ = colour && start_colours();
}

Terminal::~Terminal() {
  ::endwin();
  release_fatal_signals();
  ::delscreen(screen_);
}

Size Terminal::size() const {
  return {static_cast<std::size_t>(::getmaxx(stdscr)), static_cast<std::size_t>(::getmaxy(stdscr))};
}

void Terminal::wipe() { ::werase(stdscr); }

void Terminal::put(std::size_t row, std::size_t column, Line line) {
  const Size screen = size();
  if (row >= screen.height || column >= screen.width) return;
  line.fit(std::min(line.width(), screen.width - column));
  ::wmove(stdscr, static_cast<int>(row), static_cast<int>(column));
  for (const Span& span : line.spans()) {
    const auto style = static_cast<short>(span.selected ? Style::kPlain : span.style);
    const attr_t attributes = (colour_ ? A_NORMAL : kLooks[style].without_colour) |
                              (span.bold ? A_BOLD : A_NORMAL) |
                              (span.selected ? A_REVERSE : A_NORMAL);
    ::wattr_set(stdscr, attributes, colour_ ? style : short{0}, nullptr);
    ::waddstr(stdscr, span.text.c_str());
  }
}

void Terminal::show() {
  ::curs_set(0);
  ::wrefresh(stdscr);
}

void Terminal::show_with_cursor(std::size_t row, std::size_t column) {
  ::wmove(stdscr, static_cast<int>(row), static_cast<int>(column));
  ::curs_set(1);
  ::wrefresh(stdscr);
}

std::optional<Key> Terminal::read_key(bool wait) {
  ::nodelay(stdscr, !wait);
  wint_t code = 0;
  const int kind = ::wget_wch(stdscr, &code);
  if (kind == ERR) {
    if (input_has_ended()) throw Hangup();
    return std::nullopt;
  }
  if (kind == KEY_CODE_YES) {
    if (code == KEY_MOUSE) return take_mouse_keys(typed_ahead_);
    for (const auto& [theirs, ours] : kSpecialKeys) {
      if (theirs == static_cast<int>(code)) return Key{ours};
    }
    return Key{};
  }
  if (code == kControlL) {
    ::clearok(stdscr, true);
    return Key{};
  }
  return Key{code == '\r' ? Key::kEnter : code == '\b' ? Key::kBackspace : static_cast<int>(code)};
}

Key Terminal::next_key() {
  if (typed_ahead_.empty()) return read_key(true).value_or(Key{});
  const Key key = typed_ahead_.front();
  typed_ahead_.pop_front();
  return key;
}

bool Terminal::escape_was_typed() {
  while (const std::optional<Key> key = read_key(false)) {
    // After other keys, it belongs to whatever those will open.
    if (key->code == Key::kEscape && typed_ahead_.empty()) return true;
    if (key->code != Key::kRedraw) typed_ahead_.push_back(*key);
  }
  return false;
}

void Terminal::lend(const std::function<void()>& borrower) {
  ::endwin();
  original.is_lent = true;
  // After Ctrl-Z and fg, the handler of curses would paint over the borrower.
  struct sigaction plain = {}, on_stop = {};
  ::sigaction(SIGTSTP, &plain, &on_stop);
  borrower();
  ::sigaction(SIGTSTP, &on_stop, nullptr);
  original.is_lent = false;
  ::wrefresh(stdscr);
}

}  // namespace mixtrace::views::tui
