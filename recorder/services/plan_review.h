// Counts what the planner has hooked, and says what the user would miss.
#pragma once

#include <set>

#include "recorder/services/hiding_places.h"
#include "recorder/services/problem_log.h"
#include "recorder/services/registry.h"

namespace mixtrace::recorder {

class PlanReview {
 public:
  PlanReview(const Config& config, ProblemLog& problems, HidingPlaces& hiding_places)
      : config_(config), problems_(problems), hiding_places_(hiding_places) {}

  // A file counts once, however many processes load it.
  void review(const Registry::Locked& state, planner::LoadedModule& module);

 private:
  const Config& config_;
  ProblemLog& problems_;
  HidingPlaces& hiding_places_;
  std::set<const planner::ModuleFile*> reviewed_;  // Guarded by the Registry's lock.
};

}  // namespace mixtrace::recorder
