#include <cstdint>
#include <cstdlib>

#include "symbols/test_invariants.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace mixtrace::symbols;
  if (read_everything({reinterpret_cast<const char*>(data), size}) == Verdict::kBroken)
    std::abort();
  return 0;
}
