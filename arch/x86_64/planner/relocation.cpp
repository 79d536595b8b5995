#include "arch/x86_64/planner/relocation.h"

#include <algorithm>

namespace mixtrace::planner {
namespace {

using Bytes = std::span<const std::uint8_t>;

void copy_instruction(Bytes bytes, const Instruction& instruction, std::uint64_t address,
                      Assembler& out) {
  if (instruction.rip_offset == 0) return out.emit(bytes);
  const Bytes trailing = bytes.subspan(instruction.rip_offset + 4);
  out.emit(bytes.first(instruction.rip_offset));
  out.emit_relative({}, instruction.target(address), trailing.size());
  out.emit(trailing);
}

void move_conditional_jump(Bytes bytes, std::uint64_t target, Assembler& out) {
  const bool is_long = bytes.size() >= 6 && bytes[bytes.size() - 6] == 0x0f;
  const std::uint8_t condition = bytes[bytes.size() - (is_long ? 5 : 2)] & 0x0f;
  out.emit_relative({0x0f, static_cast<std::uint8_t>(0x80 | condition)}, target);
}

// The callee must return to the original code, for which there are unwind tables:
//
//       call 1f            ; only keeps the return predictor in step
//       .quad RETURN
//   1:  lea 8(%rsp), %rsp
//       push RETURN's literal
//       jmp CALLEE
void move_call(Bytes bytes, const Instruction& instruction, std::uint64_t address, Assembler& out) {
  out.emit_relative({0xe8}, out.here() + kJumpSize + 8);
  const std::uint64_t literal = out.here();
  out.emit_number(address + instruction.size, 8);
  out.emit({0x48, 0x8d, 0x64, 0x24, 0x08});
  out.emit_relative({0xff, 0x35}, literal);
  if (instruction.flow == Flow::kCall)
    return out.emit_relative({0xe9}, instruction.target(address));

  // In the byte after the opcode, /2 is a call and /4 a jump.
  std::vector<std::uint8_t> jump(bytes.begin(), bytes.end());
  *(std::find(jump.begin(), jump.end(), 0xff) + 1) += 2 << 3;
  copy_instruction(jump, instruction, address, out);
}

}  // namespace

std::size_t displaced_size(Decoder& decoder, Bytes code, std::size_t patch_size) {
  std::size_t size = 0;
  while (size < patch_size) {
    const Instruction instruction = decoder.decode(code.subspan(size));
    if (instruction.size == 0 || instruction.is_unmovable) return 0;
    size += instruction.size;
    if (instruction.is_call() && (instruction.uses_rsp_operand || size < patch_size)) return 0;
    if (!instruction.falls_through()) break;
  }
  return code.size() >= patch_size ? size : 0;
}

std::uint64_t relocate(Decoder& decoder, Bytes code, std::uint64_t address, Assembler& out,
                       std::vector<MovedInstruction>& moved, const std::set<std::uint64_t>& traps) {
  const std::uint64_t start = out.here();
  while (!code.empty()) {
    const Instruction instruction = decoder.decode(code);
    const Bytes bytes = code.first(instruction.size);
    if (instruction.flow == Flow::kJump && out.here() == start) return instruction.target(address);
    const bool is_trap = instruction.is_padding && traps.contains(address);
    if (!instruction.is_padding || is_trap) moved.push_back({.from = address, .to = out.here()});

    if (is_trap) {
      out.emit({kBreakpoint});
    } else if (instruction.is_call()) {
      move_call(bytes, instruction, address, out);
    } else if (instruction.flow == Flow::kJump) {
      out.emit_relative({0xe9}, instruction.target(address));
    } else if (instruction.flow == Flow::kConditionalJump) {
      move_conditional_jump(bytes, instruction.target(address), out);
    } else if (!instruction.is_padding) {
      copy_instruction(bytes, instruction, address, out);
    }
    if (instruction.is_call() || !instruction.falls_through()) return start;
    address += instruction.size;
    code = code.subspan(instruction.size);
  }
  if (out.here() == start) return address;
  moved.push_back({.from = address, .to = out.here()});
  out.emit_relative({0xe9}, address);
  return start;
}

}  // namespace mixtrace::planner
