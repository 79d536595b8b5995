#include "planner/files/facts_cache.h"

#include <gtest/gtest.h>

#include <atomic>
#include <filesystem>
#include <thread>

namespace mixtrace::planner {
namespace {

class Cache : public testing::Test {
 protected:
  void SetUp() override { ASSERT_NE(::mkdtemp(directory_.data()), nullptr); }
  void TearDown() override { std::filesystem::remove_all(directory_); }

  // Returns whether it had to compute.
  bool look_up(const std::string& key, std::uint64_t limit = FactsCache::kDefaultLimit) {
    bool computed = false;
    const ModuleFacts facts = FactsCache(directory_, limit).find_or_compute(key, 100, [&] {
      computed = true;
      return ModuleFacts{.functions{100, {.instruction_count = 7}}};
    });
    EXPECT_EQ(facts.functions.at(99).instruction_count, 7U);
    return computed;
  }

  std::string directory_ = testing::TempDir() + "cache-XXXXXX";
};

TEST_F(Cache, OnlyOneOfManyComputes) {
  std::atomic<int> computed{0};
  std::vector<std::thread> ranks(8);
  for (std::thread& rank : ranks) rank = std::thread([&] { computed += look_up("key") ? 1 : 0; });
  for (std::thread& rank : ranks) rank.join();
  EXPECT_EQ(computed, 1);
}

TEST_F(Cache, StaysWithinItsLimit) {
  constexpr std::uint64_t kLimit = 4000;
  for (const char* key : {"a", "b", "c", "d"}) EXPECT_TRUE(look_up(key, kLimit));
  std::uint64_t total = 0;
  for (const auto& entry : std::filesystem::directory_iterator(directory_))
    total += entry.file_size();
  EXPECT_GT(total, 0U);
  EXPECT_LE(total, kLimit);
}

TEST_F(Cache, IgnoresADirectoryThatOthersCanWrite) {
  EXPECT_TRUE(look_up("key"));
  std::filesystem::permissions(directory_, std::filesystem::perms::all);
  EXPECT_TRUE(look_up("key"));
}

}  // namespace
}  // namespace mixtrace::planner
