#include "arch/code_references.h"

#include <algorithm>

#include "arch/aarch64/planner/known_addresses.h"

namespace mixtrace::planner {

void find_references(const symbols::ElfFile& file, const symbols::FunctionSymbol& function,
                     std::span<const std::uint64_t> targets, std::vector<CodeReference>& found) {
  using namespace a64;
  const std::span<const std::uint8_t> code = file.bytes_from(function.address);
  const std::size_t count = std::min<std::size_t>(code.size(), function.size) / kSize;
  KnownAddresses known;
  for (std::size_t index = 0; index < count; index++) {
    const Word word = word_at(code, index);
    const std::uint64_t address = function.address + index * kSize;
    std::uint64_t target = known.step(word, address).address;
    if ((word & 0x7c000000) == 0x14000000) {  // b or bl, with a signed count of instructions.
      target = address + (static_cast<std::int32_t>(word << 6) >> 4);
    } else if ((word & 0x9f000000) == 0x10000000) {  // adr, which linkers make of adrp and add.
      target = address + (static_cast<std::int32_t>(word << 8) >> 13) * 4LL + (word >> 29 & 3);
    }
    if (std::ranges::binary_search(targets, target)) found.push_back({address, target});
  }
}

}  // namespace mixtrace::planner
