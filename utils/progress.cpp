#include "utils/progress.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <mutex>
#include <string_view>
#include <utility>

#include "utils/environment.h"
#include "utils/files.h"
#include "utils/text.h"

namespace mixtrace {
namespace {

constexpr std::chrono::milliseconds kQuietPeriod{400};
constexpr std::chrono::milliseconds kRedrawPeriod{100};

std::mutex drawing;
Progress::Diversion::Show diverted;

bool stderr_is_terminal() { return ::isatty(STDERR_FILENO) != 0 && variable("TERM") != "dumb"; }

}  // namespace

Progress::Diversion::Diversion(Show show) { diverted = std::move(show); }
Progress::Diversion::~Diversion() { diverted = nullptr; }

Progress::Progress(std::string label, std::uint64_t total)
    : label_(std::move(label)),
      total_(std::max<std::uint64_t>(total, 1)),
      enabled_(diverted || stderr_is_terminal()),
      next_draw_(std::chrono::steady_clock::now() + kQuietPeriod) {}

Progress::~Progress() {
  if (drawn_) write_all(STDERR_FILENO, "\r\033[K");
}

void Progress::advance(std::uint64_t amount) {
  if (!enabled_) return;
  const std::uint64_t done = std::min(done_ += amount, total_);
  const std::unique_lock lock(drawing, std::try_to_lock);
  const auto now = std::chrono::steady_clock::now();
  if (!lock || now < next_draw_) return;
  next_draw_ = now + kRedrawPeriod;
  if (diverted) return diverted(label_, done * 100 / total_);
  drawn_ = true;
  write_all(STDERR_FILENO,
            fmt::format("\rmixtrace: {} {:3}%\033[K", printable(label_), done * 100 / total_));
}

}  // namespace mixtrace
