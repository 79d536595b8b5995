#include "probes/async/plan.h"

#include <fmt/core.h>

#include <algorithm>
#include <string>
#include <string_view>

#include "planner/intercepts.h"
#include "probes/async/wire.h"
#include "trace/mpi/calls.h"
#include "utils/files.h"

namespace mixtrace::planner {
namespace {

using protocol::AsyncBinding;

struct Wanted {
  std::string_view name;
  AsyncBinding binding;
};

constexpr Wanted kHdf5Helpers[] = {{"H5Ewalk2", AsyncBinding::kWalkErrors},
                                   {"H5Eclear2", AsyncBinding::kClearErrors},
                                   {"H5Iis_valid", AsyncBinding::kIsValid}};

// H5EScreate is last: without it the others pass every call on.
constexpr Wanted kEventSetFunctions[] = {
    {"H5ESregister_insert_func", AsyncBinding::kRegisterInsert},
    {"H5ESregister_complete_func", AsyncBinding::kRegisterComplete},
    {"H5ESwait", AsyncBinding::kSetWait},
    {"H5EScancel", AsyncBinding::kSetCancel},
    {"H5ESclose", AsyncBinding::kSetClose},
    {"H5EScreate", AsyncBinding::kSetCreate}};

void note_problem(LoadedModule& module, std::string_view loss, std::string_view function) {
  add_probe_problem(module, fmt::format("--track=async {}, as {} of {} cannot be patched", loss,
                                        function, file_name(module.file->elf().path())));
}

void stand_in_for_event_sets(LoadedModule& module) {
  // A program that has HDF5 linked in does not export it.
  const bool linked_in = module.ref.is_executable;
  if (module.file->elf().find_exports(kEventSetFunctions[0].name).empty()) return;
  for (const Wanted& helper : kHdf5Helpers) {
    if (!bind_function(module, helper.name, binding(helper.binding), linked_in)) {
      return note_problem(module, "misses its event sets", helper.name);
    }
  }
  for (const Wanted& function : kEventSetFunctions) {
    if (!add_stand_in(module, function.name, binding(function.binding), linked_in)) {
      return note_problem(module, "misses its event sets", function.name);
    }
  }
  // These three are internal, so a build may hide them. The connector is then asked what it would
  // be asked if the program had a completion callback.
  if (bind_function(module, "H5I_dec_ref", binding(AsyncBinding::kReleaseId), linked_in) &&
      add_stand_in(module, "H5VL_request_free", binding(AsyncBinding::kRequestFree), linked_in)) {
    add_stand_in(module, "H5VL_request_specific", binding(AsyncBinding::kRequestSpecific),
                 linked_in);
  }
}

void stand_in_for_requests(LoadedModule& module) {
  const bool has_mpi_probe =
      std::any_of(module.bindings.begin(), module.bindings.end(), [](const auto& bound) {
        return bound.binding == mpi_helper_binding(protocol::MpiHelper::kCommRank);
      });
  if (!has_mpi_probe ||
      !bind_function(module, "PMPI_Error_string", binding(AsyncBinding::kMpiErrorString))) {
    return;
  }
  const auto stand_in = [&](const std::string& name, protocol::Binding number) {
    if (!module.file->elf().find_exports("P" + name).empty() &&
        !add_stand_in(module, "P" + name, number)) {
      note_problem(module, "may miss requests", name);
    }
  };
  stand_in("MPI_Request_free", binding(AsyncBinding::kMpiRequestFree));
  for (std::uint32_t place = 0; place < protocol::kMpiStarterCount; place++) {
    stand_in(protocol::kMpiStarters[place].name, binding(AsyncBinding::kFirstMpiStarter, place));
  }
}

void choose_async_sites(LoadedModule& module, const ModuleList& /*all*/, const Options& options) {
  if (!options.tracks.has(protocol::kAsyncTrack)) return;
  stand_in_for_event_sets(module);
  stand_in_for_requests(module);
}

}  // namespace

const ProbePlan kAsyncPlan{.choose = choose_async_sites,
                           .track = protocol::kAsyncTrack,
                           .report_option = "--async",
                           .needs_python_sources = true};

}  // namespace mixtrace::planner
