// What the instructions of aarch64 mean to the scan of a function.
#include <algorithm>

#include "arch/aarch64/planner/known_addresses.h"
#include "arch/function_scan.h"

namespace mixtrace::planner {
namespace {

using Node = ScannedInstruction;

// Under -pg every function hands its return address to _mcount, in its first call.
bool only_feeds_profiler(const symbols::ElfFile& file, std::span<const Node> rest) {
  const auto call = std::find_if(rest.begin(), rest.end(), [](const Node& node) {
    return node.instruction.flow != Flow::kNext;
  });
  if (call == rest.end() || !call->instruction.is_call() || !file.imports("_mcount")) return false;
  const std::uint64_t target = call->instruction.target(call->address);
  return call->instruction.is_indirect_branch() || slot_of_stub(file, target);
}

// add sp, sp, xN; add x29, x29, xN
bool shifts_stack(std::span<const Node> rest) {
  constexpr a64::Word kAllButRegister = 0xffe0ffff;
  return rest.size() >= 2 && (rest[0].instruction.word & kAllButRegister) == 0x8b2063ff &&
         (rest[1].instruction.word & kAllButRegister) == 0x8b0003bd;
}

}  // namespace

// Every word decodes, so this is less than an instruction at the end of a segment.
void FunctionScanner::scan_undecoded_bytes(std::uint64_t /*from*/) {
  result_.flags |= FunctionFacts::kUnbounded;
}

void FunctionScanner::note_references() {
  KnownAddresses known;
  for (Node& node : nodes_) {
    Instruction& instruction = node.instruction;
    const KnownAddresses::Finding finding = known.step(instruction.word, node.address);
    if (instruction.is_direct_branch()) {
      note_direct_branch(node);
    } else if (a64::is_adr(instruction.word) || a64::is_literal_load(instruction.word)) {
      references_.add(instruction.target(node.address), References::kAddressTaken);
    } else if (finding.address != 0) {
      references_.add(finding.address, References::kAddressTaken);
    } else if (finding.slot != 0) {
      // As it is a guess, the callee may be any other, and take any time.
      instruction.seems_through_slot = instruction.is_slow = true;
      instruction.distance = static_cast<std::int64_t>(finding.slot - node.address);
    }
    // A callee returns to the next instruction, in the original code.
    if (const std::uint64_t next = node.address + a64::kSize;
        instruction.is_call() && contains(next)) {
      note_jump(next, References::kBranchedTo);
    }
  }
}

// The hook gives the function its own x19 and x30. That shows if the function uses either before it
// has saved it, or looks at the return address.
void FunctionScanner::step(const Node& node, StackState& stack) {
  const Instruction& instruction = node.instruction;
  stack.has_moved |= instruction.writes_stack_pointer;
  result_.shifts_stack |= shifts_stack(std::span(nodes_).subspan(&node - nodes_.data()));
  stack.x19_saved |= instruction.is_store && instruction.reads_register(a64::kAnchor);
  const bool reads_x30 = instruction.reads_register(a64::kLink);
  stack.x30_saved |= instruction.is_store && reads_x30;
  const bool writes_x30 = instruction.writes_register(a64::kLink);
  const bool looks_at_caller = instruction.word == a64::kXpaclri ||
                               (reads_x30 && !instruction.is_store && stack.x30_is_return_address);
  if ((instruction.uses_register(a64::kAnchor) && !stack.x19_saved) ||
      (writes_x30 && !stack.x30_saved && !looks_at_caller)) {
    result_.flags |= FunctionFacts::kNeedsRealCaller | FunctionFacts::kHasOwnConvention;
  }
  if ((writes_x30 && !stack.x30_saved) ||
      (looks_at_caller &&
       (stack.has_called ||
        !only_feeds_profiler(file_, std::span(nodes_).subspan(&node - nodes_.data()))))) {
    result_.flags |= FunctionFacts::kNeedsRealCaller;
  }
  stack.has_called |= instruction.is_call();
  if (writes_x30 || instruction.is_call()) stack.x30_is_return_address = false;
}

// The hooks always read the counter, so they need none.
bool FunctionScanner::has_room_for_tripwire(const Node& /*node*/) const { return false; }

}  // namespace mixtrace::planner
