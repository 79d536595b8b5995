// Decodes x86-64 instructions into the few properties that planning needs.
#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "arch/decoding/flow.h"

namespace mixtrace::planner {

enum class StackEffect : std::uint8_t {
  kNone,
  kAdjust,     // rsp += stack_delta
  kSetFrame,   // rbp = rsp
  kFromFrame,  // rsp = rbp + stack_delta
  kLoseStack,  // rsp gets some other value.
};

enum class StackBase : std::uint8_t { kNone, kRsp, kRbp };

// Holds no address of its own, so equal bytes give equal values.
struct Instruction : FlowQuestions<Instruction> {
  std::uint8_t size = 0;  // 0 if the bytes are no instruction that we know.
  Flow flow = Flow::kNext;
  StackEffect stack_effect = StackEffect::kNone;
  StackBase access_base = StackBase::kNone;  // Of a memory operand at a fixed distance from it.
  std::uint8_t rip_offset = 0;  // Where its rip-relative displacement is; 0 without one.
  bool is_padding : 1 = false;
  bool is_slow : 1 = false;  // A system call, a rep prefix or the like.
  bool is_unmovable : 1 = false;
  bool is_lea : 1 = false;
  bool is_pop : 1 = false;
  bool saves_rbx : 1 = false;  // On the stack.
  bool uses_rbx : 1 = false;   // In any other way.
  bool saves_rbp : 1 = false;
  bool changes_rbp : 1 = false;
  bool uses_rsp_operand : 1 = false;
  bool reads_flags : 1 = false;
  bool only_moves : 1 = false;  // So it leaves the flags alone.
  std::int32_t distance = 0;  // From its end to a direct branch's target or a rip-relative operand.
  std::int32_t stack_delta = 0;
  std::int32_t access_offset = 0;
  std::uint32_t immediate = 0;  // Of a move or a push, which may be an address.

  std::uint64_t target(std::uint64_t address) const { return address + size + distance; }
  // Of an indirect branch: whether target() is the word that it goes through.
  bool has_slot() const { return rip_offset != 0; }
  bool moves_stack() const { return stack_effect != StackEffect::kNone; }
};

class Decoder {
 public:
  // What it has learnt is worth keeping from one use to the next.
  static Decoder& of_this_thread();
  ~Decoder();

  Instruction decode(std::span<const std::uint8_t> bytes);

 private:
  Decoder();

  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace mixtrace::planner
