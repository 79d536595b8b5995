// Other bytes do not happen to spell an opcode followed by the exact distance to a target.
#include "arch/code_references.h"

#include <algorithm>
#include <cstring>

namespace mixtrace::planner {

void find_references(const symbols::ElfFile& file, const symbols::FunctionSymbol& function,
                     std::span<const std::uint64_t> targets, std::vector<CodeReference>& found) {
  constexpr std::uint8_t kCall = 0xe8, kJump = 0xe9, kLea = 0x8d, kMoveImmediate = 0xb8;
  constexpr std::uint8_t kRegisterBits = 0x07, kAddressingBits = 0xc7, kFromRip = 0x05;
  const std::span<const std::uint8_t> code = file.bytes_from(function.address);
  const std::size_t size = std::min<std::size_t>(code.size(), function.size);
  const bool has_absolute_addresses = !file.is_position_independent();
  for (std::size_t at = 1; at + sizeof(std::int32_t) <= size; at++) {
    const std::uint8_t before = code[at - 1];
    const bool is_relative =
        before == kCall || before == kJump ||
        (at > 1 && code[at - 2] == kLea && (before & kAddressingBits) == kFromRip);
    if (!is_relative && (!has_absolute_addresses || (before & ~kRegisterBits) != kMoveImmediate))
      continue;
    std::int32_t operand = 0;
    std::memcpy(&operand, &code[at], sizeof operand);
    const std::uint64_t address = function.address + at;
    const std::uint64_t target = (is_relative ? address + sizeof operand : 0) + operand;
    if (std::ranges::binary_search(targets, target)) found.push_back({address, target});
  }
}

}  // namespace mixtrace::planner
