// Moves instructions out of the way of a branch.
#pragma once

#include <cstdint>
#include <set>
#include <span>
#include <vector>

#include "arch/aarch64/decoder/decoder.h"
#include "arch/assembler.h"

namespace mixtrace::planner {

inline constexpr unsigned kFarJumpSize = 3 * a64::kSize;

inline bool is_within_branch_reach(std::uint64_t from, std::uint64_t to) {
  return to - from + a64::kBranchReach < 2 * a64::kBranchReach;
}

class Assembler : public CodeBuffer {
 public:
  using CodeBuffer::CodeBuffer;

  void emit_word(a64::Word word) { emit_number(word, a64::kSize); }
  std::int64_t distance_to(std::uint64_t target) const {
    return static_cast<std::int64_t>(target - here());
  }
  void load_address(unsigned reg, std::uint64_t address);
  // Of a word that is aligned, and within 4 GiB.
  void load_word(unsigned reg, std::uint64_t address);
  // Beyond a branch's reach this changes x16. A guarded target need not be a landing pad.
  void jump(std::uint64_t target, bool is_guarded);
};

// Whether the first `size` bytes can run elsewhere. Far from home they need x16 for the way back.
bool can_move(Decoder& decoder, std::span<const std::uint8_t> code, std::size_t size, bool is_far);

struct Relocation {
  bool is_guarded = false;               // BTI checks the original's pages.
  const std::set<std::uint64_t>& traps;  // A nop at one of these becomes a breakpoint.
  std::vector<MovedInstruction>& moved;
};

// Emits code that does what `code` does at `address`, and then goes on after it.
void relocate(Decoder& decoder, std::span<const std::uint8_t> code, std::uint64_t address,
              Assembler& out, const Relocation& how);

}  // namespace mixtrace::planner
