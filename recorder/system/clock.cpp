#include "recorder/system/clock.h"

#include <algorithm>
#include <cstdlib>
#include <string_view>

#include "arch/code_facts.h"
#include "utils/environment.h"

namespace mixtrace::recorder {
namespace {

using protocol::Ticks;
using trace::Nanos;

constexpr Nanos kShortestBaseline = 500'000;
constexpr Nanos kLongestPiece = 1'000'000'000;
constexpr std::uint64_t kUnitSlope = std::uint64_t{1} << 32;

std::uint64_t scale(std::uint64_t value, std::uint64_t multiplier, std::uint64_t divisor) {
  const unsigned __int128 result = static_cast<unsigned __int128>(value) * multiplier / divisor;
  return static_cast<std::uint64_t>(std::min<unsigned __int128>(result, UINT64_MAX / 2));
}

// The other clocks can jump, which no line follows.
bool can_use_cycle_counter(clockid_t clock) {
  return (clock == CLOCK_MONOTONIC || clock == CLOCK_MONOTONIC_RAW) &&
         variable("MIXTRACE_CYCLE_COUNTER") != "0" && planner::cycle_counter_is_reliable();
}

}  // namespace

Nanos read_clock(clockid_t clock) {
  timespec time{};
  ::clock_gettime(clock, &time);
  return static_cast<Nanos>(time.tv_sec) * 1'000'000'000 + time.tv_nsec;
}

Clock::Clock(clockid_t clock, bool may_use_cycle_counter)
    : clock_(clock),
      uses_cycle_counter_(may_use_cycle_counter && can_use_cycle_counter(clock)),
      first_(sample()),
      latest_(first_) {}

// The tightest of a few tries, as any one may be interrupted.
Clock::Sample Clock::sample() const {
  Sample best{};
  Ticks narrowest = UINT64_MAX;
  for (int attempt = 0; attempt < 5; attempt++) {
    const Ticks before = planner::read_cycle_counter();
    const Nanos nanos = now();
    const Ticks width = planner::read_cycle_counter() - before;
    if (width < narrowest) best = {before + width / 2, nanos};
    narrowest = std::min(narrowest, width);
  }
  return best;
}

Clock::Sample Clock::later_sample() const {
  Sample result = sample();
  while (result.nanos - first_.nanos < kShortestBaseline) result = sample();
  return result;
}

Ticks Clock::duration_in_ticks(Nanos duration) const {
  if (!uses_cycle_counter_ || duration == 0) return duration;
  const Sample last = later_sample();
  return std::max<Ticks>(1, scale(duration, last.ticks - first_.ticks, last.nanos - first_.nanos));
}

// A piece reaches no further ahead than the rate has been watched.
void Clock::extend() {
  const Sample current = later_sample();
  const Piece last =
      pieces_.empty() ? Piece{.begin = first_.ticks, .base = first_.nanos} : pieces_.back();
  Piece piece{.begin = last.begin + last.length, .base = last.convert(last.begin + last.length)};
  if (current.ticks < piece.begin || current.nanos <= latest_.nanos) return;

  const Nanos ahead = std::min(current.nanos - first_.nanos, kLongestPiece);
  const Ticks end =
      current.ticks + scale(ahead, current.ticks - latest_.ticks, current.nanos - latest_.nanos);
  piece.length = std::max<Ticks>(end - piece.begin, 1);
  piece.slope =
      scale(std::max(current.nanos + ahead, piece.base) - piece.base, kUnitSlope, piece.length);
  pieces_.push_back(piece);
  latest_ = current;
}

Clock::Piece Clock::piece_for(Ticks ticks) {
  if (!uses_cycle_counter_) return {.length = UINT64_MAX, .slope = kUnitSlope};
  const std::lock_guard lock(mutex_);
  if (pieces_.empty() || ticks >= pieces_.back().begin + pieces_.back().length) extend();
  const auto after = std::partition_point(pieces_.begin(), pieces_.end(),
                                          [&](const Piece& piece) { return piece.begin <= ticks; });
  return after == pieces_.begin() ? Piece{} : *(after - 1);
}

}  // namespace mixtrace::recorder
