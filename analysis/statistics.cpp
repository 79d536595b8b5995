#include "analysis/statistics.h"

#include <cmath>

namespace mixtrace::analysis {
namespace {

double relative_error(Nanos sum, const Spread& spread, std::uint64_t count) {
  if (count == 0 || sum < count) return 0;
  // In integers as far as possible: the two terms are nearly equal when calls are alike.
  const __uint128_t square = __uint128_t{sum} * sum;
  const __uint128_t whole_part = spread.sum_of_squares - square / count;
  const auto n = static_cast<double>(count);
  const double scatter = static_cast<double>(whole_part) - static_cast<double>(square % count) / n;
  const Nanos average = sum / count;
  return scatter <= 0 ? 0 : 100 * std::sqrt(scatter) / n / static_cast<double>(average);
}

}  // namespace

void Statistics::merge(const Statistics& other) {
  calls += other.calls;
  continuations += other.continuations;
  estimated += other.estimated;
  total += other.total;
  self += other.self;
  off_cpu += other.off_cpu;
  total_spread.merge(other.total_spread);
  self_spread.merge(other.self_spread);
}

double Statistics::total_deviation() const {
  return relative_error(total, total_spread, stretches());
}

double Statistics::self_deviation() const { return relative_error(self, self_spread, stretches()); }

}  // namespace mixtrace::analysis
