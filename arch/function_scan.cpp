#include "arch/function_scan.h"

#include <algorithm>

namespace mixtrace::planner {
namespace {

constexpr std::size_t kMostOtherNodes = 16384;

// What a compiler has outlined, or a linker has moved away because of a processor's erratum.
bool is_lifted_out(std::string_view symbol) {
  return symbol.starts_with("OUTLINED_FUNCTION_") || symbol == "e843419" ||
         symbol.starts_with("__CortexA53843419_") || symbol.starts_with("__erratum_835769_");
}

}  // namespace

bool is_cold_part(std::string_view symbol) {
  return symbol.ends_with(".cold") || symbol.find(".cold.") != std::string_view::npos ||
         symbol.find(".__part.") != std::string_view::npos || is_lifted_out(symbol);
}

FunctionScanner::FunctionScanner(const symbols::ElfFile& file,
                                 std::span<const symbols::FunctionSymbol> functions,
                                 References& references)
    : file_(file), functions_(functions), references_(references) {}

FunctionScan FunctionScanner::scan(const symbols::FunctionSymbol& function) {
  function_ = &function;
  result_ = {};
  nodes_.clear();
  if (!other_nodes_.empty()) other_nodes_ = {};
  at_indirect_jump_.reset();

  sweep();
  note_references();
  if (nodes_.empty()) return std::move(result_);
  walk({0, {}});
  walk_table_cases();
  analyse_flow();
  list_calls();
  return std::move(result_);
}

void FunctionScanner::sweep() {
  const std::span<const std::uint8_t> code = file_.bytes_from(function_->address);
  const std::uint64_t size = std::min<std::uint64_t>(function_->size, code.size());
  for (std::uint64_t offset = 0; offset < size;) {
    const Instruction instruction = decoder_.decode(code.subspan(offset));
    if (instruction.size == 0) {
      scan_undecoded_bytes(function_->address + offset);
      result_.ends_firmly = false;
      break;
    }
    nodes_.push_back({.address = function_->address + offset, .instruction = instruction});
    if (!instruction.is_padding) result_.ends_firmly = !instruction.falls_through();
    offset += instruction.size;
    if (offset > size) result_.ends_firmly = false;
  }
  own_node_count_ = nodes_.size();
}

void FunctionScanner::note_jump(std::uint64_t target, References::Kind kind) {
  if (target == function_->address) result_.loops_to_entry = true;
  if (!contains(target) || target - function_->address < 32) references_.add(target, kind);
}

void FunctionScanner::note_direct_branch(const Node& node) {
  const Flow flow = node.instruction.flow;
  const std::uint64_t target = node.instruction.target(node.address);
  if (flow == Flow::kCall) {
    references_.add(target, References::kCalled);
    result_.calls_itself_midway |= contains(target) && target != function_->address;
  } else {
    if (result_.cold_part == 0 && !contains(target) && is_part_of_ours(target))
      result_.cold_part = static_cast<std::int32_t>(target - function_->address);
    note_jump(target, flow == Flow::kJump ? References::kJumpedTo : References::kBranchedTo);
  }
}

// Whether a jump to this address outside the function goes on with the same call.
bool FunctionScanner::is_part_of_ours(std::uint64_t address) const {
  const std::optional<std::size_t> index = references_.preceding(address);
  if (!index) return false;
  const symbols::FunctionSymbol& other = functions_[*index];
  if (address - other.address >= other.size) return false;
  return address != other.address || other.start_frame == symbols::StartFrame::kOther ||
         is_cold_part(other.name);
}

// kNowhere for another function's entry.
std::uint32_t FunctionScanner::node_at(std::uint64_t address) {
  const auto own_end = nodes_.begin() + static_cast<std::ptrdiff_t>(own_node_count_);
  const auto own = std::partition_point(nodes_.begin(), own_end,
                                        [&](const Node& node) { return node.address < address; });
  if (own != own_end && own->address == address) return own - nodes_.begin();
  if (!contains(address)) {
    if (!is_part_of_ours(address)) return kNowhere;
    result_.acts_as_part |= !references_.is_entry(address) && other_nodes_.empty();
  }
  if (const auto found = other_nodes_.find(address); found != other_nodes_.end())
    return found->second;

  const Instruction instruction = decoder_.decode(file_.bytes_from(address));
  if (instruction.size == 0 || other_nodes_.size() >= kMostOtherNodes) {
    result_.flags |= FunctionFacts::kUnbounded;
    return kNowhere;
  }
  nodes_.push_back({.address = address, .instruction = instruction});
  return other_nodes_[address] = nodes_.size() - 1;
}

// The first path to an instruction gives its state. A call may never return, and what follows it
// then belongs to another path, so the paths that pass a call come last.
void FunctionScanner::walk(Path start) {
  std::vector<Path> certain{start}, after_calls;
  for (std::size_t next_call = 0; !certain.empty() || next_call < after_calls.size();) {
    if (certain.empty()) certain.push_back(after_calls[next_call++]);
    auto [index, stack] = certain.back();
    certain.pop_back();
    if (index == kNowhere || nodes_[index].visited) continue;
    nodes_[index].visited = true;
    const std::uint64_t address = nodes_[index].address;
    const Instruction instruction = nodes_[index].instruction;
    step(nodes_[index], stack);
    result_.instruction_count++;
    if (instruction.flow == Flow::kIndirectJump && !instruction.has_slot() &&
        (!at_indirect_jump_ || stack.has_frame())) {
      at_indirect_jump_ = stack;
    }
    if (instruction.is_direct_branch() && !instruction.is_call()) {
      const std::uint32_t branch = node_at(instruction.target(address));
      nodes_[index].branch = branch;
      certain.push_back({branch, stack});
    }
    if (!instruction.falls_through()) continue;
    const std::uint64_t end = address + instruction.size;
    const bool leaves_symbol =
        index + 1 == own_node_count_ || (index >= own_node_count_ && references_.is_entry(end));
    if (leaves_symbol) {
      if (!instruction.is_call() && !instruction.is_padding)
        result_.flags |= FunctionFacts::kUnbounded;
      continue;
    }
    const std::uint32_t next = index < own_node_count_ ? index + 1 : node_at(end);
    nodes_[index].next = next;
    (instruction.is_call() ? after_calls : certain).push_back({next, stack});
  }
}

// The targets of a jump table may read the return address too. We know their stack only if the
// indirect jump was not a tail call.
void FunctionScanner::walk_table_cases() {
  const bool frameless = std::none_of(nodes_.begin(), nodes_.end(), [](const Node& node) {
    return node.instruction.moves_stack();
  });
  for (std::uint32_t index = 0; index < own_node_count_; index++) {
    if (nodes_[index].visited || nodes_[index].instruction.is_padding) continue;
    result_.flags |= FunctionFacts::kHasUnreachedCode;
    if (!at_indirect_jump_ || (!at_indirect_jump_->has_frame() && !frameless)) return;
    StackState stack = *at_indirect_jump_;
    stack.assume_registers_saved();
    walk({index, stack});
  }
}

// A case in a cold part that no branch leads to has not been walked, so the jump stays unknown.
void FunctionScanner::add_cases(std::uint32_t jump) {
  const std::span<const Node> own(nodes_.data(), own_node_count_);
  const auto find = [&](std::uint64_t address) -> std::uint32_t {
    const auto node = std::partition_point(own.begin(), own.end(),
                                           [&](const Node& one) { return one.address < address; });
    if (node != own.end() && node->address == address) return node - own.begin();
    const auto other = other_nodes_.find(address);
    return other != other_nodes_.end() ? other->second : kNowhere;
  };
  const std::uint64_t end = function_->address + function_->size;  // Of cases that cannot occur.
  const auto is_case = [&](std::uint64_t address) {
    if (contains(address)) return find(address) != kNowhere;
    if (address == end) return true;
    if (!is_part_of_ours(address)) return false;
    const symbols::FunctionSymbol& other = functions_[*references_.preceding(address)];
    return other.start_frame == symbols::StartFrame::kOther || is_cold_part(other.name) ||
           other.name.empty();
  };
  std::vector<std::uint32_t> cases;
  for (const std::uint64_t address : targets_of_jump_table(file_, own, jump, is_case)) {
    if (address != end) cases.push_back(find(address));
  }
  std::sort(cases.begin(), cases.end());
  cases.erase(std::unique(cases.begin(), cases.end()), cases.end());
  const auto is_walked = [&](std::uint32_t node) {
    return node != kNowhere && nodes_[node].visited;
  };
  if (cases.empty() || !std::all_of(cases.begin(), cases.end(), is_walked)) return;
  nodes_[jump].has_jump_table = true;
  for (const std::uint32_t target : cases) table_targets_.emplace_back(jump, target);
}

void FunctionScanner::analyse_flow() {
  // Instructions that overlap, or belong to two functions, must stay where they are.
  const std::optional<std::size_t> last =
      references_.preceding(function_->address + function_->size - 1);
  const bool is_plain = last && functions_[*last].address == function_->address &&
                        std::none_of(other_nodes_.begin(), other_nodes_.end(),
                                     [&](const auto& other) { return contains(other.first); });
  table_targets_.clear();
  for (std::uint32_t index = 0; at_indirect_jump_ && index < own_node_count_; index++) {
    const Instruction& instruction = nodes_[index].instruction;
    if (instruction.flow == Flow::kIndirectJump && !instruction.has_slot()) add_cases(index);
  }
  graph_.clear();
  for (const Node& node : nodes_) {
    const Instruction& instruction = node.instruction;
    const bool is_jump = instruction.is_direct_branch() && !instruction.is_call();
    graph_.add({.next = node.next,
                .branch = node.branch,
                .leaves = instruction.flow == Flow::kReturn ||
                          (instruction.flow == Flow::kIndirectJump && !node.has_jump_table) ||
                          (is_jump && node.branch == kNowhere),
                .takes_tripwire = is_plain && has_room_for_tripwire(node) &&
                                  (instruction.flow == Flow::kNext || node.branch != kNowhere) &&
                                  !instruction.is_padding && !instruction.is_unmovable &&
                                  contains(node.address),
                .is_call = instruction.flow == Flow::kCall ||
                           (instruction.is_call() && instruction.has_slot())});
  }
  for (const auto& [jump, target] : table_targets_) graph_.add_case(jump, target);
  graph_.analyse();

  std::vector<Hazard>& hazards = result_.hazards;
  const auto add_hazard = [&](std::uint32_t node) {
    if (hazards.size() <= kMostHazards) hazards.push_back({tripwire_before(node)});
  };
  for (const std::uint32_t node : graph_.loops_without_calls()) add_hazard(node);
  for (std::uint32_t index = 0; index < nodes_.size(); index++) {
    const Instruction& instruction = nodes_[index].instruction;
    const bool is_unknown = instruction.is_indirect_branch() && !instruction.has_slot() &&
                            !nodes_[index].has_jump_table;
    if (is_unknown) {
      result_.flags |=
          instruction.is_call() ? FunctionFacts::kCallsIndirectly : FunctionFacts::kJumpsIndirectly;
    }
    if (graph_.is_reached(index) && (instruction.is_slow || is_unknown)) add_hazard(index);
  }
  const bool is_complete = (result_.flags & FunctionFacts::kUnbounded) == 0 &&
                           hazards.size() <= kMostHazards &&
                           graph_.loop_calls().size() <= UINT16_MAX;
  if (!hazards.empty() || !graph_.loop_calls().empty()) result_.flags |= FunctionFacts::kUnbounded;
  if (is_complete) {
    result_.flags |= FunctionFacts::kListsHazards;
    if (!graph_.can_return()) result_.flags |= FunctionFacts::kNeverReturns;
  } else {
    hazards.clear();
  }
}

std::uint32_t FunctionScanner::tripwire_before(std::uint32_t node) const {
  const std::uint32_t tripwire = graph_.tripwire_before(node);
  return tripwire == kNowhere ? 0 : nodes_[tripwire].address - function_->address;
}

std::optional<std::uint64_t> FunctionScanner::slot_behind(std::uint64_t address) {
  const auto [known, is_new] = stub_slots_.try_emplace(address);
  if (is_new && !is_part_of_ours(address)) known->second = slot_of_stub(file_, address);
  return known->second;
}

void FunctionScanner::list_calls() {
  for (const FlowGraph::LoopCall& call : graph_.loop_calls()) nodes_[call.node].in_loop = &call;
  for (const Node& node : nodes_) {
    const auto index = static_cast<std::uint32_t>(&node - nodes_.data());
    const Instruction& instruction = node.instruction;
    const bool indirect = instruction.is_indirect_branch();
    Call call{.address = node.address,
              .target = instruction.target(node.address),
              .size = instruction.size,
              .through_slot = indirect,
              .is_tail = !instruction.is_call(),
              .is_reached = graph_.is_reached(index)};
    if (indirect) {
      if (!instruction.has_slot()) continue;
    } else if (!instruction.is_direct_branch() ||
               (call.is_tail && (node.branch != kNowhere || contains(call.target)))) {
      continue;
    } else if (!references_.is_entry(call.target)) {
      if (const std::optional<std::uint64_t> slot = slot_behind(call.target)) {
        call.target = *slot;
        call.through_slot = 1;
      }
    }
    if (call.is_reached != 0) {
      call.tripwire = tripwire_before(index);
      call.is_certain =
          instruction.flow != Flow::kConditionalJump && graph_.is_certain(index) ? 1 : 0;
    }
    if (node.in_loop != nullptr) {
      call.successors = node.in_loop->successors;
      call.loop = static_cast<std::uint16_t>(node.in_loop->loop);
      call.place = static_cast<std::uint16_t>(node.in_loop->place);
    }
    result_.calls.push_back(call);
  }
}

}  // namespace mixtrace::planner
