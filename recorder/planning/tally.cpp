#include "recorder/planning/tally.h"

namespace mixtrace::recorder {

Tally& Tally::operator+=(const Tally& other) {
  hooked += other.hooked;
  pruned += other.pruned;
  skipped += other.skipped;
  library_calls += other.library_calls;
  pruned_library_calls += other.pruned_library_calls;
  return *this;
}

Tally tally_of(const LoadedModule& module) {
  Tally tally;
  for (const Choice& choice : module.functions) {
    if (choice.fate == Fate::kHooked || choice.fate == Fate::kReported) tally.hooked++;
    if (choice.fate == Fate::kPruned) tally.pruned++;
    if (choice.fate == Fate::kSkipped) tally.skipped++;
  }
  for (const Import& import : module.imports) {
    if (import.choice.fate == Fate::kHooked) tally.library_calls++;
    if (import.choice.fate == Fate::kPruned) tally.pruned_library_calls++;
  }
  return tally;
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

}  // namespace mixtrace::recorder
