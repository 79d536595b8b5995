#include <gtest/gtest.h>

#include <thread>

#include "arch/code_facts.h"
#include "recorder/system/clock.h"

namespace mixtrace::recorder {
namespace {

TEST(Clock, ConvertsWithoutStepsAndNeverDifferently) {
  Clock clock(CLOCK_MONOTONIC);
  if (!clock.uses_cycle_counter()) GTEST_SKIP() << "the cycle counter is not reliable here";
  std::vector<std::pair<protocol::Ticks, trace::Nanos>> seen;
  for (int i = 0; i < 30; i++) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
    const protocol::Ticks ticks = planner::read_cycle_counter();
    const Clock::Piece piece = clock.piece_for(ticks);
    ASSERT_TRUE(piece.contains(ticks));
    EXPECT_TRUE(seen.empty() || piece.convert(ticks) > seen.back().second);
    if (const Clock::Piece before = clock.piece_for(piece.begin - 1); before.length > 0) {
      EXPECT_EQ(before.convert(piece.begin), piece.base);
    }
    seen.emplace_back(ticks, piece.convert(ticks));
  }
  for (const auto& [ticks, nanos] : seen) EXPECT_EQ(clock.piece_for(ticks).convert(ticks), nanos);
  EXPECT_FALSE(clock.piece_for(UINT64_MAX / 2).contains(UINT64_MAX / 2));
}

}  // namespace
}  // namespace mixtrace::recorder
