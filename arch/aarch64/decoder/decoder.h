// Decodes A64 instructions into the few properties that planning needs.
#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "arch/aarch64/decoder/encoding.h"
#include "arch/decoding/flow.h"

namespace mixtrace::planner {

// Holds no address of its own, so equal words give equal values.
struct Instruction : FlowQuestions<Instruction> {
  a64::Word word = 0;
  std::uint8_t size = 0;  // 0 only at the end of the code.
  Flow flow = Flow::kNext;
  bool is_padding : 1 = false;
  bool is_slow : 1 = false;  // A system call, a wait or a copy of any length.
  bool is_unmovable : 1 = false;
  bool is_store : 1 = false;
  bool writes_stack_pointer : 1 = false;
  bool seems_through_slot : 1 = false;  // Set by the scan, which has seen its register loaded.
  std::uint32_t reads = 0, writes = 0;  // A bit for each of x0 to x30 that is an operand.
  std::int64_t distance = 0;            // To a direct branch's target, or what adr or ldr names.

  std::uint64_t target(std::uint64_t address) const { return address + distance; }
  // Of an indirect branch: whether target() is the word that it goes through.
  bool has_slot() const { return seems_through_slot; }
  bool moves_stack() const { return writes_stack_pointer; }
  bool reads_register(unsigned number) const { return (reads >> number & 1) != 0; }
  bool writes_register(unsigned number) const { return (writes >> number & 1) != 0; }
  bool uses_register(unsigned number) const { return ((reads | writes) >> number & 1) != 0; }
};

class Decoder {
 public:
  // What it has learnt is worth keeping from one use to the next.
  static Decoder& of_this_thread();

  Instruction decode(std::span<const std::uint8_t> bytes);

 private:
  Decoder();
  ~Decoder();

  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace mixtrace::planner
