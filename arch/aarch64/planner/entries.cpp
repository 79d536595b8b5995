// Decides for each function whether its entry can take a branch, and whether a far one too.
#include "arch/entries.h"

#include "arch/aarch64/planner/branch_protection.h"
#include "arch/aarch64/planner/relocation.h"

namespace mixtrace::planner {
namespace {

// Linkers put these between a call and a callee that is out of its reach.
bool is_veneer(std::string_view name) {
  return name.starts_with("__") &&
         (name.ends_with("_veneer") ||
          (name.starts_with("__AArch64") && name.find("Thunk_") != std::string_view::npos));
}

Obstacle check_patch(const ScannedCode& code, std::size_t index, unsigned size, bool is_far) {
  const symbols::FunctionSymbol& function = code.functions[index];
  if (function.address % a64::kSize != 0) return Obstacle::kUnmovable;
  if (function.size < size) return Obstacle::kTooSmall;
  if (size > a64::kSize && (code.references.inner_targets(index) & ((1U << size) - 1)) != 0)
    return Obstacle::kJumpIntoEntry;
  return can_move(Decoder::of_this_thread(), code.file.bytes_from(function.address), size, is_far)
             ? Obstacle::kNone
             : Obstacle::kUnmovable;
}

}  // namespace

// No case of a jump table is among the bytes that a far patch takes: the code that reads the table
// comes first, and is longer.
void choose_entries(const ScannedCode& code, std::span<FunctionFacts> facts) {
  const bool is_guarded = asks_for_guarded_pages(code.file);
  for (std::size_t index = 0; index < facts.size(); index++) {
    const symbols::FunctionSymbol& symbol = code.functions[index];
    FunctionFacts& function = facts[index];
    if (is_veneer(symbol.name)) function.obstacle = Obstacle::kNotAFunction;
    if (function.obstacle != Obstacle::kNone) continue;
    const bool has_pad =
        is_guarded && a64::is_landing_pad(a64::word_at(code.file.bytes_from(symbol.address)));
    const unsigned pad_size = has_pad ? a64::kSize : 0;
    if (has_pad) function.flags |= FunctionFacts::kNeedsLandingPad;
    function.obstacle = check_patch(code, index, pad_size + a64::kSize, /*is_far=*/false);
    if (check_patch(code, index, pad_size + kFarJumpSize, /*is_far=*/true) == Obstacle::kNone)
      function.flags |= FunctionFacts::kTakesFarJump;
  }
}

}  // namespace mixtrace::planner
