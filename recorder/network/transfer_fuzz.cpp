// An input is all that one client of `recv` sends, after a byte that says how to cut it into reads.
#include "recorder/network/transfer.h"

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <iterator>

#include "trace/test_support.h"
#include "utils/error.h"

namespace mixtrace::recorder::network {
namespace {

void receive(std::string_view input) {
  if (input.empty()) return;
  const std::size_t read_size = 1 + static_cast<std::uint8_t>(input[0]);
  input.remove_prefix(1);

  const trace::testing::ScratchDirectory parent;
  const std::filesystem::path before = std::filesystem::current_path();
  std::filesystem::create_directory(parent / "store");
  std::filesystem::current_path(parent / "store");
  Store store{.max_size = 1 << 16};
  try {
    Transfer transfer(store);
    for (; !input.empty(); input.remove_prefix(std::min(read_size, input.size()))) {
      transfer.take(input.substr(0, read_size));
    }
  } catch (const Error&) {
    // A refusal is a right answer.
  }
  std::filesystem::current_path(before);
  trace::testing::require(store.names_in_use.empty(), "a name stays reserved");
  trace::testing::require(
      std::distance(std::filesystem::directory_iterator(parent.path()), {}) == 1,
      "something was stored outside the working directory");
}

}  // namespace
}  // namespace mixtrace::recorder::network

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  mixtrace::recorder::network::receive({reinterpret_cast<const char*>(data), size});
  return 0;
}
