#include "arch/x86_64/decoder/decoder.h"

#include <capstone/capstone.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "arch/decoding/disassembler.h"
#include "arch/x86_64/decoder/recent_instructions.h"

namespace mixtrace::planner {
namespace {

using Bytes = std::span<const std::uint8_t>;

bool is_rbx(unsigned reg) {
  return reg == X86_REG_RBX || reg == X86_REG_EBX || reg == X86_REG_BX || reg == X86_REG_BL ||
         reg == X86_REG_BH;
}

bool is_register(const cs_x86_op& operand, x86_reg reg) {
  return operand.type == X86_OP_REG && operand.reg == reg;
}

bool in_group(const cs_insn& insn, std::uint8_t group) {
  const cs_detail& detail = *insn.detail;
  return std::count(detail.groups, detail.groups + detail.groups_count, group) != 0;
}

void describe_flow(const cs_insn& insn, Instruction& result) {
  const cs_x86& x86 = insn.detail->x86;
  const bool direct = x86.op_count == 1 && x86.operands[0].type == X86_OP_IMM;
  switch (insn.id) {
    case X86_INS_CALL:
      result.flow = direct ? Flow::kCall : Flow::kIndirectCall;
      break;
    case X86_INS_JMP:
      result.flow = direct ? Flow::kJump : Flow::kIndirectJump;
      break;
    case X86_INS_RET:
      result.flow = Flow::kReturn;
      break;
    case X86_INS_UD2:
    case X86_INS_HLT:
      result.flow = Flow::kStop;
      break;
    case X86_INS_LOOP:
    case X86_INS_LOOPE:
    case X86_INS_LOOPNE:
    case X86_INS_JECXZ:
    case X86_INS_JRCXZ:
    case X86_INS_XBEGIN:
      result.is_unmovable = true;
      result.flow = Flow::kConditionalJump;
      break;
    case X86_INS_LCALL:
    case X86_INS_LJMP:
    case X86_INS_RETF:
    case X86_INS_RETFQ:
    case X86_INS_IRETQ:
      result.is_unmovable = true;
      result.flow = Flow::kIndirectJump;
      break;
    default:
      if (direct && in_group(insn, CS_GRP_JUMP)) result.flow = Flow::kConditionalJump;
  }
  // We decode at address 0.
  if (result.is_direct_branch())
    result.distance = static_cast<std::int32_t>(x86.operands[0].imm - insn.size);
}

bool is_slow(const cs_insn& insn) {
  const cs_x86& x86 = insn.detail->x86;
  const bool string_operation = (x86.opcode[0] >= 0xa4 && x86.opcode[0] <= 0xaf) ||
                                (x86.opcode[0] >= 0x6c && x86.opcode[0] <= 0x6f);
  if (string_operation && std::strncmp(insn.mnemonic, "rep", 3) == 0) return true;
  switch (insn.id) {
    case X86_INS_SYSCALL:
    case X86_INS_SYSENTER:
    case X86_INS_INT:
    case X86_INS_CPUID:  // These trap to a hypervisor.
    case X86_INS_RDPMC:
    case X86_INS_RDRAND:
    case X86_INS_RDSEED:
    case X86_INS_MWAIT:
      return true;
    default:
      return false;
  }
}

// Capstone lists the flags as read for string instructions too, which only follow the direction.
bool reads_flags(const cs_insn& insn, Flow flow) {
  return flow == Flow::kConditionalJump || insn.id == X86_INS_ADC || insn.id == X86_INS_SBB ||
         in_group(insn, X86_GRP_CMOV) || std::strncmp(insn.mnemonic, "set", 3) == 0;
}

void describe_operands(const cs_insn& insn, Instruction& result) {
  const cs_detail& detail = *insn.detail;
  for (const cs_x86_op& operand : std::span(detail.x86.operands, detail.x86.op_count)) {
    if (operand.type == X86_OP_REG) {
      result.uses_rbx |= is_rbx(operand.reg);
      result.uses_rsp_operand |= operand.reg == X86_REG_RSP;
    } else if (operand.type == X86_OP_IMM) {
      if (insn.id == X86_INS_MOV || insn.id == X86_INS_MOVABS || insn.id == X86_INS_PUSH) {
        result.immediate = static_cast<std::uint32_t>(operand.imm);
      }
    } else if (operand.type == X86_OP_MEM) {
      const x86_op_mem& memory = operand.mem;
      result.uses_rbx |= is_rbx(memory.base) || is_rbx(memory.index);
      result.uses_rsp_operand |= memory.base == X86_REG_RSP;
      result.is_unmovable |= memory.base == X86_REG_EIP;
      if (memory.base == X86_REG_RIP) {
        result.distance = static_cast<std::int32_t>(memory.disp);
        result.rip_offset = find_rip_displacement(Bytes(insn.bytes, insn.size), result.distance);
        result.is_unmovable |= result.rip_offset == 0;
      } else if (memory.index == X86_REG_INVALID && memory.segment == X86_REG_INVALID) {
        if (memory.base == X86_REG_RSP) result.access_base = StackBase::kRsp;
        if (memory.base == X86_REG_RBP) result.access_base = StackBase::kRbp;
        result.access_offset = static_cast<std::int32_t>(memory.disp);
      }
    }
  }
  result.uses_rbx |=
      std::any_of(detail.regs_read, detail.regs_read + detail.regs_read_count, is_rbx) ||
      std::any_of(detail.regs_write, detail.regs_write + detail.regs_write_count, is_rbx);
}

void describe_stack_pointer_write(const cs_insn& insn, Instruction& result) {
  const cs_x86_op& source = insn.detail->x86.operands[1];
  result.stack_effect = StackEffect::kLoseStack;
  if ((insn.id == X86_INS_ADD || insn.id == X86_INS_SUB) && source.type == X86_OP_IMM) {
    result.stack_effect = StackEffect::kAdjust;
    result.stack_delta =
        static_cast<std::int32_t>(insn.id == X86_INS_ADD ? source.imm : -source.imm);
  } else if (insn.id == X86_INS_MOV && is_register(source, X86_REG_RBP)) {
    result.stack_effect = StackEffect::kFromFrame;
  } else if (insn.id == X86_INS_LEA && result.access_base != StackBase::kNone) {
    result.stack_effect =
        result.access_base == StackBase::kRsp ? StackEffect::kAdjust : StackEffect::kFromFrame;
    result.stack_delta = result.access_offset;
  }
}

void describe_stack(const cs_insn& insn, Instruction& result) {
  const cs_x86& x86 = insn.detail->x86;
  const cs_x86_op& first = x86.operands[0];
  const auto adjust = [&](StackEffect effect, int delta) {
    result.stack_effect = effect;
    result.stack_delta = delta;
  };
  if (insn.id == X86_INS_PUSH || insn.id == X86_INS_PUSHFQ) {
    adjust(StackEffect::kAdjust, -8);
    result.saves_rbx = x86.op_count == 1 && is_register(first, X86_REG_RBX);
    result.saves_rbp = x86.op_count == 1 && is_register(first, X86_REG_RBP);
  } else if (insn.id == X86_INS_POP || insn.id == X86_INS_POPFQ) {
    adjust(StackEffect::kAdjust, 8);
    result.is_pop = true;
    result.changes_rbp = x86.op_count == 1 && is_register(first, X86_REG_RBP);
  } else if (insn.id == X86_INS_LEAVE) {
    adjust(StackEffect::kFromFrame, 8);
    result.changes_rbp = true;
  } else if (x86.op_count > 0 && insn.id != X86_INS_CMP && insn.id != X86_INS_TEST &&
             !result.is_call()) {
    const bool is_move = insn.id == X86_INS_MOV && x86.op_count == 2;
    if (is_register(first, X86_REG_RSP)) {
      describe_stack_pointer_write(insn, result);
    } else if (is_move && is_register(first, X86_REG_RBP) &&
               is_register(x86.operands[1], X86_REG_RSP)) {
      result.stack_effect = StackEffect::kSetFrame;
    } else if (is_register(first, X86_REG_RBP) || is_register(first, X86_REG_EBP)) {
      result.changes_rbp = true;
    }
    result.saves_rbx = is_move && result.access_base != StackBase::kNone &&
                       is_register(x86.operands[1], X86_REG_RBX);
  }
  if (result.saves_rbx) result.uses_rbx = false;
}

Instruction describe(const cs_insn& insn) {
  Instruction result{.size = static_cast<std::uint8_t>(insn.size)};
  if (insn.id == X86_INS_NOP || insn.id == X86_INS_ENDBR64) {
    result.is_padding = true;
    return result;
  }
  result.is_lea = insn.id == X86_INS_LEA;
  result.is_slow = is_slow(insn);
  describe_flow(insn, result);
  result.reads_flags = reads_flags(insn, result.flow);
  result.only_moves = insn.id == X86_INS_MOV || insn.id == X86_INS_POP || result.is_lea;
  describe_operands(insn, result);
  describe_stack(insn, result);
  // Compilers fence by changing the top of the stack to itself, whatever it holds.
  const cs_x86& x86 = insn.detail->x86;
  if (x86.op_count == 2 && x86.operands[1].type == X86_OP_IMM && x86.operands[1].imm == 0 &&
      (insn.id == X86_INS_OR || insn.id == X86_INS_ADD)) {
    result.access_base = StackBase::kNone;
  }
  return result;
}

}  // namespace

// Capstone takes a microsecond for an instruction, and compilers use the same few over and over.
// No instruction is a prefix of another, so known bytes at the start are that instruction; the
// first bytes only suggest which length to try.
struct Decoder::Impl {
  struct Known {
    std::uint64_t bytes = 0;
    Instruction instruction;
  };
  static constexpr int kHintBits = 14, kKnownBits = 13;

  static std::size_t hash(std::uint64_t value, int bits) {
    return value * 0x9e3779b97f4a7c15 >> (64 - bits);
  }
  static std::uint64_t first_bytes(std::uint64_t word, unsigned count) {
    return word & ~std::uint64_t{0} >> (64 - 8 * count);
  }

  Instruction decode_anew(Bytes bytes) {
    if (const Instruction vector = decode_vector_instruction(bytes); vector.size != 0)
      return vector;
    const cs_insn* insn = capstone.decode(bytes);
    return insn != nullptr ? describe(*insn) : decode_recent_instruction(bytes);
  }

  static constexpr std::uint8_t kShiftByCl[] = {0xd3, 0xe0};
  Disassembler capstone{CS_ARCH_X86, CS_MODE_64, "x86", kShiftByCl};
  std::array<std::uint8_t, 1 << kHintBits> size_hints{};
  std::array<Known, 1 << kKnownBits> known{};
};

Decoder::Decoder() : impl_(std::make_unique<Impl>()) {}

Decoder& Decoder::of_this_thread() {
  thread_local Decoder decoder;
  return decoder;
}

Decoder::~Decoder() = default;

Instruction Decoder::decode(Bytes bytes) {
  std::uint64_t word = 0;
  if (bytes.size() < sizeof word) {
    std::array<std::uint8_t, sizeof word> padded{};
    std::copy(bytes.begin(), bytes.end(), padded.begin());
    const Instruction instruction = decode(padded);
    return instruction.size <= bytes.size() ? instruction : Instruction{};
  }
  std::memcpy(&word, bytes.data(), sizeof word);
  // These hardly ever repeat, because of their distances.
  if (bytes[0] == 0xe8 || bytes[0] == 0xe9) {
    return {.size = 5,
            .flow = bytes[0] == 0xe8 ? Flow::kCall : Flow::kJump,
            .distance = static_cast<std::int32_t>(word >> 8)};
  }
  // These repeat but for their distances: a long conditional jump, and a load or lea from rip.
  const bool is_long_jump = bytes[0] == 0x0f && (bytes[1] & 0xf0) == 0x80;
  const bool is_from_rip = (bytes[0] & 0xf0) == 0x40 && (bytes[1] == 0x8b || bytes[1] == 0x8d) &&
                           (bytes[2] & 0xc7) == 0x05;
  const unsigned opcode_size = is_long_jump ? 2 : 3;
  const auto distance = static_cast<std::int32_t>(word >> 8 * opcode_size);
  if ((is_long_jump || is_from_rip) && distance != 0) {
    word = Impl::first_bytes(word, opcode_size);
    Instruction instruction = decode({reinterpret_cast<const std::uint8_t*>(&word), sizeof word});
    instruction.distance = distance;
    return instruction;
  }
  std::uint8_t& hint = impl_->size_hints[Impl::hash(Impl::first_bytes(word, 3), Impl::kHintBits)];
  if (hint != 0) {
    const std::uint64_t key = Impl::first_bytes(word, hint);
    const Impl::Known& known = impl_->known[Impl::hash(key, Impl::kKnownBits)];
    if (known.bytes == key && known.instruction.size == hint) return known.instruction;
  }
  const Instruction instruction = impl_->decode_anew(bytes);
  if (instruction.size != 0 && instruction.size <= sizeof word) {
    hint = instruction.size;
    const std::uint64_t key = Impl::first_bytes(word, hint);
    impl_->known[Impl::hash(key, Impl::kKnownBits)] = {key, instruction};
  }
  return instruction;
}

}  // namespace mixtrace::planner
