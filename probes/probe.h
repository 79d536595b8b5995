// A probe records one kind of data beside the calls, such as allocations or MPI messages, and
// reports on it. All of it is in one folder, probes/NAME, whose probe.cpp defines a descriptor.
// docs/new-probe.md shows how to add one.
#pragma once

#include <string_view>
#include <vector>

#include "planner/probe_plan.h"
#include "views/table/topic.h"

namespace mixtrace::probes {

// The runtime's half needs no entry here: the linker collects its stand-ins.
struct Probe {
  const planner::ProbePlan& plan;
  std::vector<const views::Topic*> topics;
  // As in --track=NAME, if the plan has a track. The help lists the first.
  std::vector<std::string_view> track_names;
};

}  // namespace mixtrace::probes
