// Turns the choices for a module into the plan that the runtime applies.
#pragma once

#include <optional>
#include <vector>

#include "planner/loaded_module.h"

namespace mixtrace::planner {

// Nothing if the module is left alone. The caller fills in `module`.
std::optional<protocol::PlanHeader> plan_header(const LoadedModule& module);

struct ModulePlan {
  protocol::PlanBody body;
  std::vector<std::uint8_t> arena;
  std::vector<protocol::CodeRange> ranges;
  std::vector<protocol::Patch> patches;
  std::vector<protocol::Label> labels;
  std::vector<protocol::BoundAddress> bindings;
  // As in GeneratedCode.
  std::vector<GeneratedCode::Stub> stubs;
  std::vector<protocol::Origin> origins;
  std::size_t out_of_reach = 0;
};

ModulePlan write_plan(LoadedModule& module, std::uint64_t arena);

}  // namespace mixtrace::planner
