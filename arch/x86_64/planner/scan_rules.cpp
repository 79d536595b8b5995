// What the instructions of x86-64 mean to the scan of a function.
#include <algorithm>
#include <cstring>

#include "arch/function_scan.h"
#include "arch/x86_64/planner/relocation.h"

namespace mixtrace::planner {
namespace {

using Node = ScannedInstruction;

constexpr std::size_t kLongestJumpTable = 65536;

std::int32_t load_int32(const std::uint8_t* bytes) {
  std::int32_t value = 0;
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

// What follows a call that never returns gets its flags from a branch instead.
bool reads_flags_after(const Node& call, const std::vector<Node>& nodes) {
  const Node* const end = nodes.data() + nodes.size();
  const Node* reader =
      std::find_if(&call + 1, end, [](const Node& node) { return !node.instruction.only_moves; });
  return reader != end && reader->instruction.reads_flags &&
         std::none_of(nodes.begin(), nodes.end(), [&](const Node& node) {
           const std::uint64_t target = node.instruction.target(node.address);
           return node.instruction.is_direct_branch() && target > call.address &&
                  target <= reader->address;
         });
}

// add %REGISTER, %rsp; add %REGISTER, %rbp
bool shifts_stack(std::span<const std::uint8_t> code) {
  const auto adds_to = [&](std::size_t at, std::uint8_t number) {
    return (code[at] & ~4) == 0x48 && code[at + 1] == 0x01 &&
           (code[at + 2] & 0xc7) == (0xc0 | number);
  };
  constexpr std::uint8_t kRsp = 4, kRbp = 5;
  return code.size() >= 6 && adds_to(0, kRsp) && adds_to(3, kRbp);
}

}  // namespace

// Whatever looks like a jump is taken for one, so that none is missed.
void FunctionScanner::scan_undecoded_bytes(std::uint64_t from) {
  result_.flags |= FunctionFacts::kUnbounded;
  const std::span<const std::uint8_t> code = file_.bytes_from(from);
  for (std::uint64_t at = 0; contains(from + at) && at + 1 < code.size(); at++) {
    const std::uint8_t byte = code[at];
    if ((byte & 0xf0) == 0x70 || (byte >= 0xe0 && byte <= 0xe3) || byte == 0xeb) {
      note_jump(from + at + 2 + static_cast<std::int8_t>(code[at + 1]), References::kBranchedTo);
    }
    const bool long_conditional = at > 0 && code[at - 1] == 0x0f && (byte & 0xf0) == 0x80;
    if ((byte == 0xe9 || long_conditional) && at + 5 <= code.size()) {
      note_jump(from + at + 5 + load_int32(&code[at + 1]), References::kBranchedTo);
    }
  }
}

void FunctionScanner::note_references() {
  const bool may_use_tables = std::any_of(nodes_.begin(), nodes_.end(), [](const Node& node) {
    return node.instruction.flow == Flow::kIndirectJump && !node.instruction.has_slot();
  });
  // Position-independent tables hold distances from their own start. Others are found with the
  // data.
  const auto note_jump_table = [&](std::uint64_t table) {
    const std::span<const std::uint8_t> bytes = file_.bytes_from(table);
    for (std::size_t at = 0; at + 4 <= bytes.size() && at < kLongestJumpTable * 4; at += 4) {
      const std::uint64_t target = table + load_int32(&bytes[at]);
      if (contains(target)) {
        if (target != function_->address) note_jump(target, References::kBranchedTo);
      } else if (!is_part_of_ours(target)) {
        return;
      }
    }
  };
  for (const Node& node : nodes_) {
    const Instruction& instruction = node.instruction;
    const std::uint64_t target = instruction.target(node.address);
    if (instruction.is_direct_branch()) {
      note_direct_branch(node);
      if (instruction.is_call() && reads_flags_after(node, nodes_))
        references_.add(target, References::kFlagsRead);
    } else if (instruction.is_lea && instruction.rip_offset != 0) {
      references_.add(target, References::kAddressTaken);
      if (may_use_tables) note_jump_table(target);
    } else if (instruction.immediate != 0 && !file_.is_position_independent()) {
      references_.add(instruction.immediate, References::kAddressTaken);
    }
    // A callee returns to the next instruction, in the original code.
    const std::uint64_t end = node.address + instruction.size;
    if (instruction.is_call() && contains(end) && end - function_->address < kJumpSize) {
      references_.add(end, References::kBranchedTo);
    }
  }
}

void FunctionScanner::step(const Node& node, StackState& stack) {
  const Instruction& instruction = node.instruction;
  const std::optional<std::int64_t>& base =
      instruction.access_base == StackBase::kRsp ? stack.rsp : stack.rbp;
  if (instruction.access_base != StackBase::kNone && !instruction.is_lea && base) {
    const std::int64_t place = *base + instruction.access_offset;
    if (place >= 0 && place < 8) result_.flags |= FunctionFacts::kNeedsRealCaller;
    result_.acts_as_part |= stack.rsp == 0 && place < 0;
  }
  if ((instruction.is_pop && stack.rsp == 0) || (instruction.uses_rbx && !stack.rbx_saved)) {
    result_.flags |= FunctionFacts::kNeedsRealCaller | FunctionFacts::kHasOwnConvention;
  }
  stack.rbx_saved |= instruction.saves_rbx;

  const auto moved = [&](std::optional<std::int64_t> from) {
    return from ? std::optional(*from + instruction.stack_delta) : std::nullopt;
  };
  switch (instruction.stack_effect) {
    case StackEffect::kNone:
      break;
    case StackEffect::kAdjust:
      stack.rsp = moved(stack.rsp);
      stack.just_saved_rbp = instruction.saves_rbp;
      break;
    case StackEffect::kSetFrame:
      // A function that realigns its stack puts a copy of its return address above the frame.
      stack.rbp = !stack.rsp && stack.just_saved_rbp ? std::optional<std::int64_t>(-8) : stack.rsp;
      break;
    case StackEffect::kFromFrame:
      stack.rsp = moved(stack.rbp);
      break;
    case StackEffect::kLoseStack:
      stack.rsp.reset();
      result_.shifts_stack |= shifts_stack(file_.bytes_from(node.address));
      break;
  }
  if (instruction.changes_rbp) stack.rbp.reset();
}

bool FunctionScanner::has_room_for_tripwire(const Node& node) const {
  return node.instruction.size >= kJumpSize && node.address >= function_->address + kJumpSize;
}

}  // namespace mixtrace::planner
