#include "arch/function_scan.h"

namespace mixtrace::planner {

// The tables here have entries of one or two bytes, in which nothing shows where they end. So a
// function with one is hooked, as for any indirect jump.
std::vector<std::uint64_t> targets_of_jump_table(
    const symbols::ElfFile& /*file*/, std::span<const ScannedInstruction> /*nodes*/,
    std::size_t /*jump*/, const std::function<bool(std::uint64_t)>& /*is_case*/) {
  return {};
}

}  // namespace mixtrace::planner
