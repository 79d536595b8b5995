#include "analysis/messages/clock_fit.h"
#include "utils/scratch.h"

#include <algorithm>
#include <cmath>
#include <span>

namespace mixtrace::trace::mpi {
namespace {

// The kernel slews a clock by at most 500 ppm, and two may go opposite ways.
constexpr double kMostDrift = 1e-3;
// A recorder's conversion of cycles to nanoseconds is about this exact.
constexpr double kTimestampError = 200;
constexpr double kLongestPiece = 60e9;
// With fewer of each kind, a wide margin is luck and no sign of a bend.
constexpr std::size_t kEnoughLimits = 16;
constexpr int kSearchSteps = 60;

// Differences wrap, so that a damaged time cannot overflow.
std::int64_t minus(std::uint64_t a, std::uint64_t b) { return static_cast<std::int64_t>(a - b); }

// The limits of one kind that can touch a line, mirrored so that lines pass below them.
class Hull {
 public:
  void add(double time, double value) {
    count_++;
    while (points_.size() >= 2) {
      const Point &a = points_[points_.size() - 2], &b = points_.back();
      if ((b.time - a.time) * (value - a.value) > (b.value - a.value) * (time - a.time)) break;
      points_.pop_back();
    }
    points_.push_back({time, value});
  }

  std::size_t count() const { return count_; }

  // Where the highest line of that slope is at time 0.
  double ceiling(double slope) const {
    double lowest = HUGE_VAL;
    for (const Point& point : points_) lowest = std::min(lowest, point.value - slope * point.time);
    return lowest;
  }

 private:
  struct Point {
    double time, value;
  };
  std::vector<Point> points_;
  std::size_t count_ = 0;
};

struct Knot {
  ClockCorrection::Point point;
  double error = 0;
};

struct Piece {
  Knot first, last;
  double margin = 0;       // To the nearest limits; negative if no line fits.
  std::size_t fewest = 0;  // Limits of the rarer kind. If 0, the rest is not set.
};

Piece fit_line(std::span<const OffsetLimit> limits) {
  Hull upper, lower;
  for (const OffsetLimit& limit : limits) {
    const auto time = static_cast<double>(limit.local - limits[0].local);
    const auto value = static_cast<double>(minus(limit.offset, limits[0].offset));
    limit.is_upper ? upper.add(time, value) : lower.add(time, -value);
  }
  Piece piece{.fewest = std::min(upper.count(), lower.count())};
  if (piece.fewest == 0) return piece;

  const auto highest = [&](double slope) { return upper.ceiling(slope); };
  const auto lowest = [&](double slope) { return -lower.ceiling(-slope); };
  const auto margin = [&](double slope) { return (highest(slope) - lowest(slope)) / 2; };

  // The margin is concave in the slope.
  double left = -kMostDrift, right = kMostDrift;
  for (int step = 0; step < kSearchSteps; step++) {
    const double third = (right - left) / 3;
    margin(left + third) < margin(right - third) ? left += third : right -= third;
  }
  const double best = (left + right) / 2;
  piece.margin = margin(best);
  const auto last_that_fits = [&](double outside) {
    double inside = best;
    for (int step = 0; step < kSearchSteps; step++) {
      const double middle = (inside + outside) / 2;
      (margin(middle) >= 0 ? inside : outside) = middle;
    }
    return inside;
  };
  const double least = last_that_fits(-kMostDrift), most = last_that_fits(kMostDrift);

  // No drift is claimed that the limits do not show.
  const double slope = margin(0) >= piece.margin / 2 ? 0 : best;
  const auto knot = [&](Nanos local, double high_slope, double low_slope) {
    const auto time = static_cast<double>(local - limits[0].local);
    const double value = (highest(slope) + lowest(slope)) / 2 + slope * time;
    const double spread = std::max(std::abs(highest(high_slope) + high_slope * time - value),
                                   std::abs(value - lowest(low_slope) - low_slope * time));
    // A bend narrows the room for lines as if it were knowledge. One that is too slight to split
    // the piece stays within about twice the margin.
    return Knot{{local, minus(limits[0].offset, std::llround(-value))},
                spread + 2 * std::abs(piece.margin)};
  };
  piece.first = knot(limits.front().local, least, most);
  piece.last = knot(limits.back().local, most, least);
  return piece;
}

void add_knot(std::vector<Knot>& knots, const Knot& next) {
  if (!knots.empty()) {
    Knot& last = knots.back();
    const std::int64_t rise = minus(next.point.offset, last.point.offset);
    const double step = std::abs(static_cast<double>(rise));
    const auto time = static_cast<double>(next.point.local - last.point.local);
    // Two pieces disagree by their errors. Where they nearly touch, they meet halfway.
    if (time == 0 || (step > 2 * kMostDrift * time && step <= last.error + next.error)) {
      last.point.offset = minus(last.point.offset, -(rise / 2));
      last.error = std::max(last.error, next.error) + step / 2;
      return;
    }
  }
  knots.push_back(next);
}

void split(std::span<const OffsetLimit> limits, const Piece& whole, std::vector<Knot>& knots) {
  const auto early = limits.first(limits.size() / 2), late = limits.subspan(early.size());
  const Piece first = fit_line(early), second = fit_line(late);
  const std::size_t fewest = std::min(first.fewest, second.fewest);
  const bool suspect =
      std::max(first.margin, second.margin) > 2 * whole.margin + kTimestampError ||
      static_cast<double>(limits.back().local - limits.front().local) > kLongestPiece;
  if ((whole.margin < 0 && fewest > 0) || (suspect && fewest >= kEnoughLimits)) {
    split(early, first, knots);
    split(late, second, knots);
  } else {
    add_knot(knots, whole.first);
    add_knot(knots, whole.last);
  }
}

// Goes on at the average rate, which is known as well as its two ends are.
Knot extend(const Knot& near, const Knot& far, Nanos local) {
  const auto span = static_cast<double>(minus(near.point.local, far.point.local));
  const auto rise = static_cast<double>(minus(near.point.offset, far.point.offset));
  const auto distance = static_cast<double>(minus(local, near.point.local));
  const double errors = near.error + far.error;
  double slope = 0, doubt = kMostDrift;
  if (span != 0 && std::abs(rise) > errors) {
    slope = std::clamp(rise / span, -kMostDrift, kMostDrift);
    doubt = errors / std::abs(span);
  } else if (span != 0) {
    doubt = std::min(doubt, (errors + std::abs(rise)) / std::abs(span));
  }
  return {{local, minus(near.point.offset, std::llround(-slope * distance))},
          near.error + doubt * std::abs(distance)};
}

}  // namespace

std::optional<ClockCorrection> fit_clock(ScratchVector<OffsetLimit> limits, Nanos begin,
                                         Nanos end) {
  std::stable_sort(limits.begin(), limits.end(),
                   [](const OffsetLimit& a, const OffsetLimit& b) { return a.local < b.local; });
  const Piece whole = fit_line(limits);
  if (whole.fewest == 0) return std::nullopt;
  std::vector<Knot> knots;
  split(limits, whole, knots);
  const Knot first = knots.front(), last = knots.back();
  if (begin < first.point.local) knots.insert(knots.begin(), extend(first, last, begin));
  if (end > last.point.local) knots.push_back(extend(last, first, end));

  ClockCorrection clock;
  double error = 0;
  for (const Knot& knot : knots) {
    clock.points.push_back(knot.point);
    error = std::max(error, knot.error);
  }
  constexpr double kLargest = 1e18;
  clock.error_bound =
      static_cast<Nanos>(std::min(error + kTimestampError, kLargest)) + keep_monotonic(clock);
  return clock;
}

Nanos keep_monotonic(ClockCorrection& clock) {
  Nanos largest = 0;
  for (std::size_t index = 1; index < clock.points.size(); index++) {
    const ClockCorrection::Point& before = clock.points[index - 1];
    ClockCorrection::Point& point = clock.points[index];
    const std::int64_t least = minus(before.offset, point.local - before.local);
    if (point.offset >= least) continue;
    largest = std::max<Nanos>(largest, minus(least, point.offset));
    point.offset = least;
  }
  return largest;
}

}  // namespace mixtrace::trace::mpi
