// Capstone 4 knows ARMv8.0. Of what came later, only a few regular groups branch or take long, and
// none but those branches depends on its own address. So the rest can be run anywhere, unread.
#include "arch/aarch64/decoder/decoder.h"

#include <capstone/capstone.h>

#include <array>
#include <optional>
#include <string_view>

#include "arch/decoding/disassembler.h"

namespace mixtrace::planner {
namespace {

using a64::Word;

// br, blr and ret, with or without pointer authentication.
Instruction describe_register_branch(Word word) {
  constexpr Flow kByOpcode[] = {Flow::kIndirectJump, Flow::kIndirectCall, Flow::kReturn};
  const unsigned opcode = a64::field(word, 21, 3);
  Instruction result{.flow = opcode < std::size(kByOpcode) ? kByOpcode[opcode] : Flow::kStop};
  // A moved call gets its return address in x30 first.
  result.is_unmovable = result.is_call() && (!a64::is_blr(word) || a64::rn(word) == a64::kLink);
  if (a64::rn(word) != a64::kLink) result.reads = 1U << a64::rn(word);
  if (result.flow == Flow::kReturn && a64::rn(word) < a64::kLink) result.flow = Flow::kIndirectJump;
  return result;
}

std::optional<Instruction> describe_recent_instruction(Word word) {
  constexpr Word kWfe = 0xd503205f, kWfi = 0xd503207f;
  if (a64::is_hint(word))
    return Instruction{.is_padding = word == a64::kNop, .is_slow = word == kWfe || word == kWfi};
  if (word >> 16 == 0) return Instruction{.flow = Flow::kStop, .is_padding = word == 0};  // udf
  if ((word & 0xfe000000) == 0xd6000000) return describe_register_branch(word);
  if ((word & 0xff000010) == 0x54000010) {  // bc.cond
    return Instruction{.flow = Flow::kConditionalJump,
                       .distance = a64::signed_field(word, 5, 19) * a64::kSize};
  }
  if ((word & 0x7c000000) == 0x74000000) {  // Compare and branch, of ARMv9.6.
    return Instruction{.flow = Flow::kConditionalJump,
                       .is_unmovable = true,
                       .distance = a64::signed_field(word, 5, 9) * a64::kSize};
  }
  const bool copies_or_sets = (word & 0x3b200c00) == 0x19000400;
  const bool waits_with_timeout = (word & 0xffffffc0) == 0xd5031000;
  if (copies_or_sets || waits_with_timeout) return Instruction{.is_slow = true};
  return std::nullopt;
}

std::uint32_t bit_of(unsigned reg) {
  if (reg >= ARM64_REG_X0 && reg <= ARM64_REG_X28) return 1U << (reg - ARM64_REG_X0);
  if (reg >= ARM64_REG_W0 && reg <= ARM64_REG_W30) return 1U << (reg - ARM64_REG_W0);
  if (reg == ARM64_REG_X29 || reg == ARM64_REG_X30) return 1U << (29 + reg - ARM64_REG_X29);
  return 0;
}

Flow flow_of(const cs_insn& insn) {
  switch (insn.id) {
    case ARM64_INS_BL:
      return Flow::kCall;
    case ARM64_INS_B: {
      const arm64_cc condition = insn.detail->arm64.cc;
      return condition == ARM64_CC_INVALID || condition >= ARM64_CC_AL ? Flow::kJump
                                                                       : Flow::kConditionalJump;
    }
    case ARM64_INS_CBZ:
    case ARM64_INS_CBNZ:
    case ARM64_INS_TBZ:
    case ARM64_INS_TBNZ:
      return Flow::kConditionalJump;
    case ARM64_INS_BRK:
    case ARM64_INS_HLT:
      return Flow::kStop;
    default:
      return Flow::kNext;
  }
}

// How many of the first operands are written. Capstone 4's own access flags are unreliable.
int count_destinations(std::string_view mnemonic) {
  for (const std::string_view pair : {"ldp", "ldnp", "ldxp", "ldaxp"}) {
    if (mnemonic.starts_with(pair)) return 2;
  }
  for (const std::string_view reader : {"st", "cm", "ccm", "tst", "cb", "tb", "msr", "prf"}) {
    if (mnemonic.starts_with(reader)) return 0;
  }
  return 1;
}

Instruction describe(const cs_insn& insn, Word word) {
  const cs_arm64& detail = insn.detail->arm64;
  const std::string_view mnemonic = insn.mnemonic;
  Instruction result{.flow = flow_of(insn),
                     .is_slow = insn.id == ARM64_INS_SVC,
                     .is_store = mnemonic.starts_with("st")};
  const bool is_relative =
      result.is_direct_branch() || a64::is_adr(word) || a64::is_literal_load(word);
  const int destinations = count_destinations(mnemonic);
  for (int index = 0; index < detail.op_count; index++) {
    const cs_arm64_op& operand = detail.operands[index];
    if (operand.type == ARM64_OP_REG) {
      (index < destinations ? result.writes : result.reads) |= bit_of(operand.reg);
      result.writes_stack_pointer |= index < destinations && operand.reg == ARM64_REG_SP;
    } else if (operand.type == ARM64_OP_MEM) {
      result.reads |= bit_of(operand.mem.base) | bit_of(operand.mem.index);
      result.writes_stack_pointer |= detail.writeback && operand.mem.base == ARM64_REG_SP;
    } else if (operand.type == ARM64_OP_IMM && is_relative) {
      result.distance = operand.imm;  // The last one counts: tbz has a bit's number first.
    }
  }
  return result;
}

}  // namespace

struct Decoder::Impl {
  static constexpr int kKnownBits = 14;

  Instruction decode_anew(Word word) {
    std::optional<Instruction> result = describe_recent_instruction(word);
    if (!result) {
      const cs_insn* insn = capstone.decode({reinterpret_cast<std::uint8_t*>(&word), sizeof word});
      result = insn != nullptr ? describe(*insn, word) : Instruction{};
    }
    result->word = word;
    result->size = a64::kSize;
    return *result;
  }

  static constexpr std::uint8_t kAdd[] = {0x00, 0x04, 0x00, 0x91};
  Disassembler capstone{CS_ARCH_ARM64, CS_MODE_ARM, "arm64", kAdd};
  std::array<Instruction, 1 << kKnownBits> known{};
};

Decoder::Decoder() : impl_(std::make_unique<Impl>()) {}
Decoder::~Decoder() = default;

Decoder& Decoder::of_this_thread() {
  thread_local Decoder decoder;
  return decoder;
}

Instruction Decoder::decode(std::span<const std::uint8_t> bytes) {
  if (bytes.size() < a64::kSize) return {};
  const Word word = a64::word_at(bytes);
  Instruction& known = impl_->known[word * 0x9e3779b1U >> (32 - Impl::kKnownBits)];
  if (known.size == 0 || known.word != word) known = impl_->decode_anew(word);
  return known;
}

}  // namespace mixtrace::planner
