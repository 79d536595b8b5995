// Moves a function's first instructions out of the way of a jump.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <set>
#include <span>
#include <vector>

#include "arch/x86_64/planner/decoder.h"

namespace mixtrace::planner {

inline constexpr int kJumpSize = 5;
inline constexpr int kShortJumpSize = 2;
inline constexpr std::uint8_t kBreakpoint = 0xcc;

// Appends machine code to bytes that will run at `base`.
class Assembler {
 public:
  Assembler(std::vector<std::uint8_t>& bytes, std::uint64_t base) : bytes_(bytes), base_(base) {}

  std::uint64_t here() const { return base_ + bytes_.size(); }
  void emit(std::span<const std::uint8_t> code) {
    bytes_.insert(bytes_.end(), code.begin(), code.end());
  }
  void emit(std::initializer_list<std::uint8_t> code) { bytes_.insert(bytes_.end(), code); }
  void emit_number(std::uint64_t value, int size) {
    for (int i = 0; i < size; i++) bytes_.push_back(static_cast<std::uint8_t>(value >> 8 * i));
  }
  // The opcode, then the distance to `target` from the end, which is `trailing` bytes further on.
  void emit_relative(std::initializer_list<std::uint8_t> opcode, std::uint64_t target,
                     std::size_t trailing = 0) {
    emit(opcode);
    emit_number(target - (here() + 4 + trailing), 4);
  }

 private:
  std::vector<std::uint8_t>& bytes_;
  std::uint64_t base_;
};

// The size of the instructions that a patch of `patch_size` bytes displaces, or 0 if they cannot be
// moved. They end early where control does not go on.
std::size_t displaced_size(Decoder& decoder, std::span<const std::uint8_t> code,
                           std::size_t patch_size);

struct MovedInstruction {
  std::uint64_t from, to;
};

// Emits code that does what `code` does at `address`, and then goes on after it. Returns the
// address to run: that is in the original if `code` does nothing else, as in a sled of NOPs.
// A nop at one of the addresses in `traps` becomes a breakpoint.
std::uint64_t relocate(Decoder& decoder, std::span<const std::uint8_t> code, std::uint64_t address,
                       Assembler& out, std::vector<MovedInstruction>& moved,
                       const std::set<std::uint64_t>& traps = {});

}  // namespace mixtrace::planner
