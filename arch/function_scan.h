// Disassembles one function at a time and follows its control flow. What an instruction means is
// left to arch/*/planner/scan_rules.cpp.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <unordered_map>
#include <vector>

#include "arch/code_facts.h"
#include "arch/flow_graph.h"
#include "arch/references.h"
#include "decoder/decoder.h"
#include "decoder/stack_state.h"

namespace mixtrace::planner {

struct FunctionScan {
  std::uint32_t instruction_count = 0;
  std::int32_t cold_part = 0;
  std::uint16_t flags = 0;  // FunctionFacts::Flag
  bool loops_to_entry = false;
  bool calls_itself_midway = false;  // As a retpoline does.
  bool shifts_stack = false;  // It adds a register to both the stack pointer and the frame pointer.
  bool acts_as_part = false;  // It jumps into another function, or finds data below the stack.
  bool ends_firmly = false;   // Control cannot run off its end.
  std::vector<Call> calls;
  std::vector<Hazard> hazards;
};

struct ScannedInstruction {
  std::uint64_t address = 0;
  Instruction instruction;
  std::uint32_t next = FlowGraph::kNowhere, branch = FlowGraph::kNowhere;
  bool visited = false;
  const FlowGraph::LoopCall* in_loop = nullptr;
  bool has_jump_table = false;  // An indirect jump whose cases are all known.
};

// For the thread that made it.
class FunctionScanner {
 public:
  FunctionScanner(const symbols::ElfFile& file, std::span<const symbols::FunctionSymbol> functions,
                  References& references);

  FunctionScan scan(const symbols::FunctionSymbol& function);

 private:
  using Node = ScannedInstruction;
  static constexpr std::uint32_t kNowhere = FlowGraph::kNowhere;

  struct Path {
    std::uint32_t node;
    StackState stack;
  };

  // Each architecture defines these.
  void scan_undecoded_bytes(std::uint64_t from);
  void note_references();
  void step(const Node& node, StackState& stack);
  bool has_room_for_tripwire(const Node& node) const;

  void sweep();
  void note_direct_branch(const Node& node);
  void note_jump(std::uint64_t target, References::Kind kind);
  void walk(Path start);
  void walk_table_cases();
  std::uint32_t node_at(std::uint64_t address);
  bool is_part_of_ours(std::uint64_t address) const;
  void add_cases(std::uint32_t jump);
  void analyse_flow();
  std::uint32_t tripwire_before(std::uint32_t node) const;
  void list_calls();
  std::optional<std::uint64_t> slot_behind(std::uint64_t address);
  bool contains(std::uint64_t address) const {
    return address - function_->address < function_->size;
  }

  const symbols::ElfFile& file_;
  std::span<const symbols::FunctionSymbol> functions_;
  References& references_;
  Decoder& decoder_ = Decoder::of_this_thread();
  std::unordered_map<std::uint64_t, std::optional<std::uint64_t>> stub_slots_;

  // Of the function in hand. Nodes start with its own instructions, in order.
  const symbols::FunctionSymbol* function_ = nullptr;
  FunctionScan result_;
  std::vector<Node> nodes_;
  FlowGraph graph_;
  std::size_t own_node_count_ = 0;
  std::unordered_map<std::uint64_t, std::uint32_t> other_nodes_;
  std::optional<StackState> at_indirect_jump_;
  std::vector<std::pair<std::uint32_t, std::uint32_t>> table_targets_;  // Jump, case.
};

// Each architecture defines this: everywhere that the indirect jump `nodes[jump]` can go, and
// perhaps more; nothing unless it uses a jump table. `is_case` tells where a table must have ended.
std::vector<std::uint64_t> targets_of_jump_table(const symbols::ElfFile& file,
                                                 std::span<const ScannedInstruction> nodes,
                                                 std::size_t jump,
                                                 const std::function<bool(std::uint64_t)>& is_case);

}  // namespace mixtrace::planner
