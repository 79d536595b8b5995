#include "utils/sorted_spool.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>
#include <string>
#include <vector>

#include "utils/environment.h"

namespace mixtrace {
namespace {

using SmallSpool = SortedSpool<unsigned, std::less<>, 16 * sizeof(unsigned)>;

std::vector<unsigned> items_of(SmallSpool& spool) {
  std::vector<unsigned> items;
  spool.for_each([&](unsigned item) { items.push_back(item); });
  return items;
}

// Adds in two halves, and reads after each.
void expect_sorted(unsigned count, unsigned (*item_at)(unsigned)) {
  SmallSpool spool;
  std::vector<unsigned> expected;
  for (const unsigned end : {count / 2, count}) {
    while (expected.size() < end) spool.add(expected.emplace_back(item_at(expected.size())));
    std::ranges::sort(expected);
    EXPECT_EQ(items_of(spool), expected) << count;
    EXPECT_EQ(items_of(spool), expected) << count;
  }
}

unsigned scattered(unsigned place) { return place * 2654435761U % 1000; }

TEST(SortedSpool, GivesEveryItemInOrderHoweverTheyArrive) {
  for (const unsigned count : {0, 1, 16, 17, 33, 500, 9'000}) {
    expect_sorted(count, [](unsigned place) { return place; });
    expect_sorted(count, [](unsigned place) { return ~place; });
    expect_sorted(count, [](unsigned place) { return place % 100 == 0 ? 0 : place ^ 3; });
    expect_sorted(count, scattered);
  }
}

TEST(SortedSpool, NeedsNoScratchDirectory) {
  const std::string before = variable("TMPDIR");
  ::setenv("TMPDIR", "/dev/null/none", 1);  // NOLINT(concurrency-mt-unsafe)
  expect_sorted(500, scattered);
  before.empty() ? ::unsetenv("TMPDIR")
                 : ::setenv("TMPDIR", before.c_str(), 1);  // NOLINT(concurrency-mt-unsafe)
}

}  // namespace
}  // namespace mixtrace
