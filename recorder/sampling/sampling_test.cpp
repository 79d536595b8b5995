#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "recorder/process/module_history.h"
#include "recorder/sampling/raw_samples.h"

namespace mixtrace::recorder {
namespace {

using protocol::SampleHead;
using protocol::StackEntry;

constexpr std::uint32_t kFunctionCount = 10;
constexpr StackEntry kAddress{StackEntry::Kind::kInstruction, 0x1000};

std::string bytes_of(const SampleHead& head, const std::vector<StackEntry>& entries) {
  std::string bytes(reinterpret_cast<const char*>(&head), sizeof head);
  for (const StackEntry& entry : entries) {
    bytes.append(reinterpret_cast<const char*>(&entry), sizeof entry);
  }
  return bytes;
}

TEST(RawSamples, WhatAProgramHasScribbledIsRefusedWhole) {
  RawSampleReader reader;
  const auto accepts = [&](const std::string& bytes) {
    return reader.add(1, protocol::SampleKind::kStack, bytes, kFunctionCount);
  };
  EXPECT_TRUE(accepts(bytes_of({}, {{StackEntry::Kind::kCall, 9}, kAddress})));
  EXPECT_FALSE(accepts("short"));
  EXPECT_FALSE(accepts(bytes_of({}, {kAddress}) + "odd"));
  EXPECT_FALSE(accepts(bytes_of({.shared = 3}, {})));
  EXPECT_FALSE(accepts(bytes_of({}, {kAddress, {StackEntry::Kind::kCall, kFunctionCount}})));
  EXPECT_FALSE(accepts(bytes_of({}, {{StackEntry::Kind::kFilteredCall, 0}})));
  EXPECT_FALSE(accepts(bytes_of({}, {{StackEntry::Kind{4}, 1}})));
  EXPECT_TRUE(accepts(bytes_of({.shared = 2}, {kAddress})));
  const RawBatch batch = reader.take();
  EXPECT_EQ(batch.samples.size(), 2U);
  EXPECT_EQ(batch.entries.size(), 3U);
}

TEST(RawSamples, TimesAreMadePossible) {
  RawSampleReader reader;
  ASSERT_TRUE(reader.add(20, protocol::SampleKind::kStack, bytes_of({.cpu_nanos = 1}, {kAddress}),
                         kFunctionCount));
  // This one is never stored, and so holds nothing back.
  ASSERT_TRUE(
      reader.add(30, protocol::SampleKind::kStack, bytes_of({.shared = 1}, {}), kFunctionCount));
  reader.take();
  ASSERT_TRUE(reader.add(10, protocol::SampleKind::kStack,
                         bytes_of({.cpu_nanos = 5, .system_nanos = 6, .shared = 1}, {}),
                         kFunctionCount));
  const RawSample sample = reader.take().samples.at(0);
  EXPECT_EQ(sample.time, 20U);
  EXPECT_EQ(sample.head.system_nanos, 5U);
}

TEST(ModuleHistory, AnAddressBelongsToWhatWasThereAtTheTime) {
  const PlacedModule program{.begin = 0, .end = 10}, first{.begin = 20, .end = 30},
      second{.begin = 20, .end = 40}, other{.begin = 50, .end = 60};
  ModuleHistory history;
  history.update({program}, 100);
  history.update({program, first, other}, 200);
  history.update({program, other, second}, 300);

  EXPECT_EQ(history.at(50).modules, std::vector{program});
  EXPECT_EQ(history.at(50).until, 200U);
  EXPECT_EQ(history.at(199).holding(25), nullptr);
  EXPECT_EQ(*history.at(200).holding(25), first);
  EXPECT_EQ(history.at(299).holding(35), nullptr);
  EXPECT_EQ(history.at(299).until, 300U);
  EXPECT_EQ(history.at(300).modules, (std::vector{program, other, second}));
  EXPECT_EQ(history.at(300).until, kForEver);
}

}  // namespace
}  // namespace mixtrace::recorder
