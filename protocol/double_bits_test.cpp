#include "protocol/double_bits.h"

#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <limits>
#include <random>
#include <vector>

namespace mixtrace::protocol {
namespace {

using Limits = std::numeric_limits<double>;

std::uint64_t bits(double value) { return std::bit_cast<std::uint64_t>(value); }

std::vector<double> edge_values() {
  std::vector<double> values{0.0,           1.0,           0.1,
                             0x1p53,        0x1p53 - 1,    Limits::epsilon() / 2,
                             Limits::min(), Limits::max(), Limits::denorm_min(),
                             0x1p970,       3.0,           Limits::infinity()};
  for (const double value : std::vector(values)) values.push_back(-value);
  return values;
}

testing::AssertionResult adds_as_the_processor_does(double a, double b) {
  const std::uint64_t sum = add_double_bits(bits(a), bits(b));
  if (std::isnan(a + b) ? is_nan_bits(sum) : sum == bits(a + b)) return testing::AssertionSuccess();
  return testing::AssertionFailure() << std::hex << bits(a) << " + " << bits(b) << " gave " << sum;
}

TEST(DoubleBits, SumsAtTheEdgesAreThoseOfTheProcessor) {
  for (const double a : edge_values()) {
    EXPECT_TRUE(adds_as_the_processor_does(a, Limits::quiet_NaN()));
    for (const double b : edge_values()) EXPECT_TRUE(adds_as_the_processor_does(a, b));
  }
}

TEST(DoubleBits, SumsOfNearbySizesAreThoseOfTheProcessor) {
  std::mt19937_64 random(1);
  for (int round = 0; round < 200'000; round++) {
    const std::uint64_t a = random() >> (round % 4 == 0 ? 10 : 0);
    const std::uint64_t b = (a + (random() >> (5 + random() % 59))) ^ (random() & kDoubleSign);
    ASSERT_TRUE(adds_as_the_processor_does(std::bit_cast<double>(a), std::bit_cast<double>(b)));
  }
}

TEST(DoubleBits, OrderedBitsCompareAsTheNumbersDo) {
  for (const double a : edge_values()) {
    EXPECT_EQ(from_ordered_bits(ordered_bits(bits(a))), bits(a));
    for (const double b : edge_values()) {
      if (a == b) continue;
      EXPECT_EQ(ordered_bits(bits(a)) < ordered_bits(bits(b)), a < b);
    }
  }
}

}  // namespace
}  // namespace mixtrace::protocol
