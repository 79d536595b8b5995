#include "planner/hook_counts.h"

namespace mixtrace::planner {

HookCounts& HookCounts::operator+=(const HookCounts& other) {
  hooked += other.hooked;
  pruned += other.pruned;
  skipped += other.skipped;
  library_calls += other.library_calls;
  pruned_library_calls += other.pruned_library_calls;
  return *this;
}

HookCounts count_hooks(const LoadedModule& module) {
  HookCounts hook_counts;
  for (const Choice& choice : module.functions) {
    if (choice.fate == Fate::kHooked || choice.fate == Fate::kReported) hook_counts.hooked++;
    if (choice.fate == Fate::kPruned) hook_counts.pruned++;
    if (choice.fate == Fate::kSkipped) hook_counts.skipped++;
  }
  for (const Import& import : module.imports) {
    if (import.choice.fate == Fate::kHooked) hook_counts.library_calls++;
    if (import.choice.fate == Fate::kPruned) hook_counts.pruned_library_calls++;
  }
  return hook_counts;
}

std::string_view explain(SkipReason reason) {
  switch (reason) {
    case SkipReason::kTooSmall:
      return "it is too small to hold a jump";
    case SkipReason::kJumpIntoEntry:
      return "other code jumps into its first bytes";
    case SkipReason::kLoopToEntry:
      return "it loops back to its first instruction";
    case SkipReason::kUnmovable:
      return "its first instructions cannot be moved";
    default:
      return "the tracer's own runtime depends on it";
  }
}

}  // namespace mixtrace::planner
