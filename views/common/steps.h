// The loop that all exports share.
#pragma once

#include <optional>
#include <span>

#include "analysis/timeline.h"
#include "utils/progress.h"
#include "views/common/caveats.h"
#include "views/common/output.h"

namespace mixtrace::views {

// Not so the entry of a call that is only inferred, or the exit of one that never returned.
inline bool was_recorded(const analysis::Step& step) {
  using analysis::Ending, analysis::Origin, analysis::Step;
  if (step.kind == Step::kEntry) {
    return step.origin == Origin::kCalled || step.origin == Origin::kResumed;
  }
  return step.kind != Step::kExit || step.ending == Ending::kReturned ||
         step.ending == Ending::kEstimated;
}

inline void count_estimates(const analysis::Step& step, Shown& shown) {
  shown.estimated.add(step.kind == analysis::Step::kEntry && step.is_start_estimated, step.ending);
}

// Hands each step to `visit`, in time order, until nobody reads `out` any more.
template <typename Visit>
void drain(analysis::Timeline& timeline, const Output& out, Shown& shown, const Visit& visit) {
  for (std::span<const analysis::Step> steps;
       !out.closed() && !(steps = timeline.next()).empty();) {
    for (const analysis::Step& step : steps) {
      count_estimates(step, shown);
      visit(step);
    }
  }
}

// The same for all that the scope selects.
template <typename Visit>
Shown for_each_step(const analysis::Scope& scope, const Output& out, const Visit& visit) {
  std::optional<Progress> progress;
  if (!out.interactive()) progress.emplace("exporting", scope.event_count());
  analysis::Timeline timeline(scope, progress ? &*progress : nullptr);
  Shown shown;
  drain(timeline, out, shown, visit);
  return shown;
}

}  // namespace mixtrace::views
