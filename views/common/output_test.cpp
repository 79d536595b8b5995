#include "views/common/output.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <gtest/gtest.h>
#include <sys/mman.h>
#include <unistd.h>

#include <string>

#include "utils/error.h"
#include "utils/files.h"
#include "utils/unique_fd.h"

namespace mixtrace::views {
namespace {

constexpr std::size_t kMegabyte = std::size_t{1} << 20;

// Returns what it wrote.
std::string write_rows(Output& out, std::size_t size) {
  std::string all;
  for (int number = 0; all.size() < size; number++) {
    const std::string row = std::string(number % 5000, ' ') + std::to_string(number) + "\n";
    out.write(row);
    all += row;
  }
  return all;
}

TEST(Output, ALongTextArrivesWholeAndInOrder) {
  const UniqueFd file(::memfd_create("output", 0));
  Output out(file.get(), {});
  const auto content = [&] { return read_file(fmt::format("/proc/self/fd/{}", file.get())); };
  std::string expected = write_rows(out, 30 * kMegabyte);
  out.flush();
  EXPECT_TRUE(content() == expected);
  expected += write_rows(out, 10 * kMegabyte);
  out.finish();
  EXPECT_TRUE(content() == expected);
}

TEST(Output, AFailureFarIntoALongTextIsReported) {
  const UniqueFd file(::memfd_create("output", MFD_ALLOW_SEALING));
  ASSERT_EQ(::ftruncate(file.get(), 12 * kMegabyte), 0);
  ASSERT_EQ(::fcntl(file.get(), F_ADD_SEALS, F_SEAL_GROW), 0);
  Output out(file.get(), {});
  EXPECT_THROW(write_rows(out, 30 * kMegabyte), Error);
  EXPECT_TRUE(out.closed());
}

}  // namespace
}  // namespace mixtrace::views
