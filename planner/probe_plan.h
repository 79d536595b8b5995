// A probe's part in planning. Each probes/NAME/plan.cpp exports one ProbePlan, and the planner runs
// the list in its options without knowing any of them by name.
//
// A probe's runtime half cannot look up symbols. So `choose` finds, in each new module, the
// functions that the probe replaces or calls, and numbers them with the bindings of its wire.h:
//
//   add_stand_in(module, "malloc", kMalloc);   // Patches malloc's entry to run the stand-in.
//   bind_function(module, "H5Iget_type", kGetType);  // Only tells the runtime the address.
//
// Those helpers are in planner/intercepts.h.
#pragma once

#include <optional>
#include <string_view>

#include "planner/loaded_module.h"
#include "planner/options.h"

namespace mixtrace::planner {

// Only `choose` is required.
struct ProbePlan {
  // Called for each new module, whatever the options, after the functions to hook have been chosen
  // and before pruning. `all` holds the process's modules, this one included.
  void (*choose)(LoadedModule& module, const ModuleList& all, const Options& options) = nullptr;

  // Whether the file itself asks for the probe, so that there is something to trace without -P.
  bool (*is_asked_for_by)(const symbols::ElfFile& file) = nullptr;

  // A probe may have some library calls traced in every module, and not only in the executable.
  // The first function says which imports those are, and the second whether this process needs it.
  bool (*is_own_call)(const LoadedModule& caller, std::string_view symbol) = nullptr;
  bool (*traces_own_calls)(const ModuleList& all, const Options& options) = nullptr;

  // If --track turns it on: its track, and the option of `report` that shows the findings.
  std::optional<protocol::Track> track;
  std::string_view report_option;
  // Whether that report shows where Python functions are defined, even without --srcline.
  bool needs_python_sources = false;
};

}  // namespace mixtrace::planner
