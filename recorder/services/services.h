// The parts of the recorder that answer the runtime's questions about code, wired together.
//
//   request or caller    served by       the lock that it waits for
//   kModules             PlanService     the Registry's
//   kNameAddress         serve_name()    the Registry's
//   kPython              serve_python()  the Registry's
//   kCode                CodeService     the Registry's
//   the agent            LiveFilters     the Registry's
//   a slow stretch       HidingPlaces    its own
//   kHello, after fork   Image::copy()   the image's
//
// So a process that forks or execs is greeted at once, even while another's library is planned.
#pragma once

#include <string>
#include <vector>

#include "recorder/services/code_service.h"
#include "recorder/services/hiding_places.h"
#include "recorder/services/live_filters.h"
#include "recorder/services/plan_review.h"
#include "recorder/services/plan_service.h"
#include "recorder/services/problem_log.h"
#include "recorder/services/registry.h"

namespace mixtrace::recorder {

struct Services {
  void serve_python(const Connection& connection, const Image& image);
  // Once the program has ended.
  std::vector<std::string> final_problems();

  Registry& registry;
  ProblemLog problems{registry.writer};
  HidingPlaces hiding_places{registry, problems};
  PlanReview review{registry.config, problems, hiding_places};
  PlanService plans{registry, review, problems};
  CodeService code{registry};
  LiveFilters filters{registry};
};

}  // namespace mixtrace::recorder
