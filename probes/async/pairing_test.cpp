#include "probes/async/pairing.h"

#include <gtest/gtest.h>

#include <cstdint>
#include <vector>

#include "probes/async/waiting.h"

namespace mixtrace::analysis {
namespace {

using protocol::AsyncKind;
using protocol::AsyncOutcome;
using trace::Nanos;

constexpr Nanos kEnd = 99;

// Each event comes 1 ns after the one before, from 1 on.
std::vector<AsyncOperation> pair_up(const std::vector<protocol::AsyncRecord>& records) {
  AsyncPairing pairing;
  Nanos time = 0;
  for (const protocol::AsyncRecord& record : records) {
    pairing.add({.time = ++time, .record = record, .name = time == 1 ? "first" : "later"});
  }
  return pairing.finish(kEnd, AsyncStatus::kNeverWaited);
}

std::vector<Nanos> ends_of(const std::vector<AsyncOperation>& operations) {
  std::vector<Nanos> ends;
  ends.reserve(operations.size());
  for (const AsyncOperation& operation : operations) ends.push_back(operation.end);
  return ends;
}

protocol::AsyncRecord record(AsyncKind kind, std::uint64_t handle, std::uint64_t key = 0,
                             AsyncOutcome outcome = {}) {
  return {.handle = handle, .key = key, .outcome = outcome, .kind = kind};
}

TEST(AsyncPairing, ASharedHandleIsToldApartByItsVariableAndElseByAge) {
  EXPECT_EQ(
      ends_of(pair_up({record(AsyncKind::kPosted, 7, 100), record(AsyncKind::kPosted, 7, 200),
                       record(AsyncKind::kPosted, 7, 200), record(AsyncKind::kFinished, 7, 200),
                       record(AsyncKind::kFinished, 7, 300)})),
      (std::vector<Nanos>{5, kEnd, 4}));
}

TEST(AsyncPairing, AnEndWithoutAStartIsIgnored) {
  EXPECT_EQ(ends_of(pair_up({record(AsyncKind::kFinished, 7), record(AsyncKind::kCompleted, 7),
                             record(AsyncKind::kPosted, 8), record(AsyncKind::kFreed, 9)})),
            std::vector<Nanos>{kEnd});
}

TEST(AsyncPairing, AReplacedPersistentRequestKeepsItsName) {
  const auto operations =
      pair_up({record(AsyncKind::kDefined, 7), record(AsyncKind::kReplaced, 8, 7),
               record(AsyncKind::kActivated, 8)});
  ASSERT_EQ(operations.size(), 1U);
  EXPECT_EQ(operations[0].name, "first");
}

TEST(AsyncPairing, AStatusSaysCancelledOnlyAfterACancel) {
  const auto operations = pair_up({record(AsyncKind::kPosted, 7),
                                   record(AsyncKind::kFinished, 7, 0, AsyncOutcome::kCancelled)});
  EXPECT_EQ(operations.at(0).status, AsyncStatus::kSucceeded);
}

TEST(AsyncPairing, AnIdThatComesAgainIsANewEventSet) {
  const auto operations =
      pair_up({record(AsyncKind::kInserted, 7), record(AsyncKind::kSetCreated, 7),
               record(AsyncKind::kCompleted, 7), record(AsyncKind::kInserted, 7)});
  EXPECT_EQ(ends_of(operations), (std::vector<Nanos>{kEnd, kEnd}));
  EXPECT_EQ(operations.at(1).event_set, 2U);
}

TEST(WaitingTime, NestedWaitsCountOnceAndAreCutAtBothEnds) {
  const WaitingTime waiting({{50, 60}, {10, 30}, {15, 20}, {25, 35}, {40, 40}});
  EXPECT_EQ(waiting.within({0, 100}), 35U);
  EXPECT_EQ(waiting.within({20, 55}), 20U);
  EXPECT_EQ(waiting.within({35, 50}), 0U);
  EXPECT_EQ(waiting.within({12, 13}), 1U);
}

}  // namespace
}  // namespace mixtrace::analysis
