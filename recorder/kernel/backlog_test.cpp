#include "recorder/kernel/backlog.h"

#include <gtest/gtest.h>

#include <string>

namespace mixtrace::recorder {
namespace {

using trace::KernelEvent;
using trace::Nanos;

constexpr Nanos kBlock = Backlog::kBlockEvents;
constexpr std::uint64_t kPlenty = 1 << 30;
const protocol::FunctionRule kRule;

// Every third event is a switch.
PendingEvent event_at(Nanos time) {
  PendingEvent event{{.time = time,
                      .function = trace::FunctionId{static_cast<std::uint32_t>(time % 1000)},
                      .rule = time % 3 == 1 ? &kRule : nullptr,
                      .depth = static_cast<std::uint16_t>(time % 7),
                      .cpu = static_cast<std::uint16_t>(time % 300),
                      .kind = time % 3 == 0 ? KernelEvent::kSleep : KernelEvent::kTracepoint}};
  if (time % 3 == 2) event.text = std::make_unique<std::string>(std::to_string(time));
  return event;
}

auto fields(const PendingEvent& event) {
  return std::tuple(event.time, event.function, event.rule, event.depth, event.cpu, event.kind,
                    event.text ? *event.text : "none");
}

TEST(Backlog, EventsComeBackFromTheFileAsTheyWere) {
  Backlog backlog;
  Nanos added = 0, taken = 0;
  for (const Nanos count : {9 * kBlock + 5, kBlock, 4 * kBlock, Nanos{0}}) {
    for (const Nanos end = added + count; added < end; added++)
      backlog.newest().push_back(event_at(added));
    backlog.spill(kPlenty);
    EXPECT_LT(backlog.newest().size(), 2 * kBlock);
    EXPECT_EQ(backlog.last_switch()->time, (added - 1) / 3 * 3);
    for (const Nanos end = count > 0 ? taken + 2 * kBlock : added; taken < end; taken++) {
      ASSERT_EQ(fields(backlog.front()), fields(event_at(taken)));
      const PendingEvent* const next = backlog.switch_after_front();
      ASSERT_EQ(next != nullptr ? next->time : added, std::min(taken / 3 * 3 + 3, added));
      backlog.pop_front();
    }
  }
  EXPECT_TRUE(backlog.empty());
  EXPECT_EQ(backlog.lost(), 0U);
}

TEST(Backlog, WhatFindsNoRoomIsCounted) {
  Backlog backlog;
  for (Nanos time = 0; time < 20 * kBlock; time++) backlog.newest().push_back(event_at(time));
  backlog.spill(/*most_bytes=*/40 * kBlock);
  Nanos count = 0, last = 0;
  for (; !backlog.empty(); backlog.pop_front(), count++) {
    ASSERT_GE(backlog.front().time, std::exchange(last, backlog.front().time));
  }
  EXPECT_GT(backlog.lost(), 0U);
  EXPECT_EQ(count + backlog.lost(), 20 * kBlock);
  EXPECT_EQ(last, 20 * kBlock - 1);
}

}  // namespace
}  // namespace mixtrace::recorder
