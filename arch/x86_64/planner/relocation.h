// Moves a function's first instructions out of the way of a jump.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <set>
#include <span>
#include <vector>

#include "arch/assembler.h"
#include "arch/x86_64/decoder/decoder.h"

namespace mixtrace::planner {

inline constexpr int kJumpSize = 5;
inline constexpr int kShortJumpSize = 2;
inline constexpr std::uint8_t kBreakpoint = 0xcc;

class Assembler : public CodeBuffer {
 public:
  using CodeBuffer::CodeBuffer;

  // The opcode, then the distance to `target` from the end, which is `trailing` bytes further on.
  void emit_relative(std::initializer_list<std::uint8_t> opcode, std::uint64_t target,
                     std::size_t trailing = 0) {
    emit(opcode);
    const auto distance = static_cast<std::int64_t>(target - (here() + 4 + trailing));
    is_out_of_reach_ |= distance != static_cast<std::int32_t>(distance);
    emit_number(distance, 4);
  }

  // Then the code must not be run.
  bool is_out_of_reach() const { return is_out_of_reach_; }

 private:
  bool is_out_of_reach_ = false;
};

// The size of the instructions that a patch of `patch_size` bytes displaces, or 0 if they cannot be
// moved. They end early where control does not go on.
std::size_t displaced_size(Decoder& decoder, std::span<const std::uint8_t> code,
                           std::size_t patch_size);

// Emits code that does what `code` does at `address`, and then goes on after it. Returns the
// address to run: that is in the original if `code` does nothing else, as in a sled of NOPs.
// A nop at one of the addresses in `traps` becomes a breakpoint.
std::uint64_t relocate(Decoder& decoder, std::span<const std::uint8_t> code, std::uint64_t address,
                       Assembler& out, std::vector<MovedInstruction>& moved,
                       const std::set<std::uint64_t>& traps = {});

}  // namespace mixtrace::planner
