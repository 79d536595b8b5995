#include "trace/kernel_events.h"

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <string>
#include <vector>

namespace mixtrace::trace {
namespace {

// Functions are named by a letter.
KernelEvent event(KernelEvent::Kind kind, char name, Nanos time, std::uint16_t depth = 0) {
  return {.time = time, .function = static_cast<FunctionId>(name), .depth = depth, .kind = kind};
}
KernelEvent enter(char name, Nanos time, std::uint16_t depth) {
  return event(KernelEvent::kEntry, name, time, depth);
}
KernelEvent leave(char name, Nanos time, std::uint16_t depth) {
  return event(KernelEvent::kExit, name, time, depth);
}
KernelEvent sleep(Nanos time) { return event(KernelEvent::kSleep, 'S', time); }
KernelEvent wake(Nanos time) { return event(KernelEvent::kSwitchIn, 'W', time); }
KernelEvent tracepoint(Nanos time) { return event(KernelEvent::kTracepoint, 'T', time); }

// The thread is back in user code at 100. A guessed exit has a question mark.
std::string nested(const std::vector<KernelEvent>& events,
                   const protocol::FilterSettings& limits = {}) {
  KernelNesting nesting(limits);
  std::vector<Event> out;
  for (const KernelEvent& each : events) nesting.add(each, out);
  nesting.close_all(100, out);
  EXPECT_TRUE(nesting.is_empty());
  std::string text;
  for (const Event& each : out) {
    if (!text.empty()) text += ' ';
    if (is_exit(each.kind)) {
      text += fmt::format("}}{}{}", each.time, each.kind == EventKind::kExit ? "" : "?");
    } else {
      text += fmt::format("{}{}{}", static_cast<char>(each.value), each.time,
                          is_entry(each.kind) ? "{" : "");
    }
  }
  return text;
}

TEST(KernelNesting, ASleepLiesInsideTheFunctionThatBlocks) {
  EXPECT_EQ(nested({enter('a', 1, 0), tracepoint(2), sleep(3), wake(8), leave('a', 9, 0)}),
            "a1{ T2 S3{ }8 }9");
}

TEST(KernelNesting, WhatRunsBetweenTheRecordOfASwitchAndTheSwitchComesAfterTheStretch) {
  EXPECT_EQ(nested({enter('a', 1, 0), sleep(2), enter('b', 3, 1), leave('b', 4, 1), wake(8),
                    leave('a', 9, 0)}),
            "a1{ S2{ }8 b8{ }8 }9");
}

TEST(KernelNesting, ALostExitIsAGuessAndALostEntryLeavesNothing) {
  EXPECT_EQ(nested({enter('a', 1, 0), enter('b', 2, 1), enter('c', 5, 1), leave('c', 6, 1),
                    leave('d', 7, 1), leave('a', 9, 0)}),
            "a1{ b2{ }2? c5{ }6 }9");
  EXPECT_EQ(nested({leave('a', 1, 0), wake(2), enter('b', 3, 0)}), "b3{ }3?");
}

TEST(KernelNesting, AStretchWhoseEndIsLostClaimsNoTime) {
  EXPECT_EQ(nested({sleep(1), sleep(50), wake(60)}), "S1{ }1? S50{ }60");
}

TEST(KernelNesting, LimitsApplyToFunctionsAlone) {
  const std::vector events{enter('a', 1, 0), enter('b', 2, 1), leave('b', 3, 1), enter('c', 4, 1),
                           sleep(5),         wake(6),          leave('c', 7, 1), leave('a', 20, 0)};
  EXPECT_EQ(nested(events, {.max_depth = 1}), "a1{ S5{ }6 }20");
  EXPECT_EQ(nested(events, {.min_duration = 10}), "a1{ c4{ S5{ }6 }7 }20");
}

}  // namespace
}  // namespace mixtrace::trace
