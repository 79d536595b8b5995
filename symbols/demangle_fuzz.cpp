#include <cstdint>
#include <cstdlib>

#include "symbols/demangle.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using mixtrace::symbols::DemangleStyle;
  const std::string_view symbol(reinterpret_cast<const char*>(data), size);
  for (const DemangleStyle style : {DemangleStyle::kSimple, DemangleStyle::kFull}) {
    if (mixtrace::symbols::demangle(symbol, style).empty() != symbol.empty()) std::abort();
  }
  return 0;
}
