#include "arch/aarch64/planner/relocation.h"

namespace mixtrace::planner {
namespace {

using namespace a64;

void move_literal_load(Word word, std::uint64_t literal, Assembler& out) {
  // The same loads from the address in a register, by the literal form's opcode.
  constexpr Word kGeneral[] = {0xb9400000, 0xf9400000, 0xb9800000};  // w, x, and ldrsw
  constexpr Word kVector[] = {0xbd400000, 0xfd400000, 0x3dc00000};   // s, d and q
  const unsigned opcode = field(word, 30, 2), reg = rd(word);
  if (opcode == std::size(kGeneral)) return;  // A prefetch.
  if (field(word, 26, 1) != 0) {
    out.emit_word(kPushIp);
    out.load_address(kIp0, literal);
    out.emit_word(kVector[opcode] | kIp0 << 5 | reg);
    out.emit_word(kPopIp);
  } else if (reg != kZeroOrStack) {
    out.load_address(reg, literal);
    out.emit_word(kGeneral[opcode] | reg << 5 | reg);
  }
}

// They reach 1 MiB at most. So the opposite condition skips a jump.
void move_conditional_jump(Word word, std::uint64_t target, bool is_guarded, Assembler& out) {
  std::vector<std::uint8_t> jump;
  Assembler(jump, out.here() + kSize).jump(target, is_guarded);
  const Word distance_bits = (is_test_branch(word) ? 0x3fffU : 0x7ffffU) << 5;
  const Word opposite = word ^ (is_b_cond(word) ? 1U : 1U << 24);
  out.emit_word((opposite & ~distance_bits) | (1 + jump.size() / kSize) << 5);
  out.emit(jump);
}

// The callee must return to the original code, for which there are unwind tables.
void move_call(const Instruction& instruction, std::uint64_t address, bool is_guarded,
               Assembler& out) {
  out.emit_word(bl(kSize));  // Only keeps the return predictor in step.
  out.load_address(kLink, address + kSize);
  if (instruction.flow == Flow::kCall) return out.jump(instruction.target(address), is_guarded);
  out.emit_word(br(rn(instruction.word)));
}

void move_instruction(const Instruction& instruction, std::uint64_t address, bool is_guarded,
                      Assembler& out) {
  const Word word = instruction.word;
  const std::uint64_t target = instruction.target(address);
  if (instruction.is_call()) {
    move_call(instruction, address, is_guarded, out);
  } else if (instruction.flow == Flow::kJump) {
    out.jump(target, is_guarded);
  } else if (instruction.flow == Flow::kConditionalJump) {
    move_conditional_jump(word, target, is_guarded, out);
  } else if (is_adr(word) || is_adrp(word)) {
    if (rd(word) != kZeroOrStack)
      out.load_address(rd(word), is_adr(word) ? target : adrp_target(word, address));
  } else if (is_literal_load(word)) {
    move_literal_load(word, target, out);
  } else {
    out.emit_word(word);
  }
}

}  // namespace

void Assembler::load_address(unsigned reg, std::uint64_t address) {
  constexpr Word kMovz = 0xd2800000, kMovk = 0xf2800000;
  if (const Word page = adrp(reg, address, here()); adrp_target(page, here()) == page_of(address)) {
    emit_word(page);
    if (address != page_of(address)) emit_word(add_low_bits(reg, address));
    return;
  }
  for (unsigned part = 0; part < 4; part++)
    emit_word((part == 0 ? kMovz : kMovk) | part << 21 | (address >> 16 * part & 0xffff) << 5 |
              reg);
}

void Assembler::load_word(unsigned reg, std::uint64_t address) {
  emit_word(adrp(reg, address, here()));
  emit_word(load_low_bits(reg, address));
}

// BTI does not check where a return lands.
void Assembler::jump(std::uint64_t target, bool is_guarded) {
  if (is_within_branch_reach(here(), target)) return emit_word(b(distance_to(target)));
  load_address(kIp0, target);
  emit_word(is_guarded ? ret(kIp0) : br(kIp0));
}

bool can_move(Decoder& decoder, std::span<const std::uint8_t> code, std::size_t size, bool is_far) {
  if (code.size() < size) return false;
  for (std::size_t offset = 0; offset < size; offset += kSize) {
    const Instruction instruction = decoder.decode(code.subspan(offset));
    if (instruction.is_unmovable || (is_far && instruction.uses_register(kIp0)) ||
        (instruction.is_call() && offset + kSize < size)) {
      return false;
    }
  }
  return true;
}

void relocate(Decoder& decoder, std::span<const std::uint8_t> code, std::uint64_t address,
              Assembler& out, const Relocation& how) {
  for (; !code.empty(); code = code.subspan(kSize), address += kSize) {
    const Instruction instruction = decoder.decode(code);
    const bool is_trap = instruction.word == kNop && how.traps.contains(address);
    if ((instruction.word == kNop && !is_trap) || is_bti(instruction.word)) continue;
    how.moved.push_back({.from = address, .to = out.here()});
    if (is_trap) {
      out.emit_word(kBrk);
    } else {
      move_instruction(instruction, address, how.is_guarded, out);
    }
    // A handler may step over a trap.
    if (instruction.is_call() || (!instruction.falls_through() && instruction.flow != Flow::kStop))
      return;
  }
  how.moved.push_back({.from = address, .to = out.here()});
  out.jump(address, how.is_guarded);
}

}  // namespace mixtrace::planner
