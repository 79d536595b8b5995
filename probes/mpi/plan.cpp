#include "probes/mpi/plan.h"

#include <fmt/core.h>

#include <algorithm>
#include <span>

#include "planner/files/plumbing.h"
#include "planner/intercepts.h"
#include "trace/mpi/calls.h"
#include "trace/mpi/function_names.h"
#include "utils/files.h"
#include "utils/text.h"

namespace mixtrace::planner {

bool bind_mpi_helpers(LoadedModule& module) {
  using protocol::MpiHelper;
  const symbols::ElfFile& elf = module.file->elf();
  const auto defines = [&](std::string_view name) { return !elf.find_exports(name).empty(); };
  if (!defines("PMPI_Comm_rank")) return false;

  // MPI_DUP_FN is MPIR_Dup_fn in every library that shares MPICH's ABI.
  const bool is_open_mpi = elf.find_exported_variable("ompi_mpi_comm_world").has_value();
  const std::span<const char* const> helpers(
      protocol::kMpiHelperNames,
      static_cast<std::size_t>(is_open_mpi ? MpiHelper::kClockSyncWanted : MpiHelper::kCommF2c));
  if ((!is_open_mpi && !defines("MPIR_Dup_fn")) ||
      !std::all_of(helpers.begin(), helpers.end(), defines)) {
    add_probe_problem(
        module,
        fmt::format(
            "the messages of {} are not recorded: it has the ABI of neither Open MPI nor MPICH; "
            "--no-mpi silences this",
            file_name(elf.path())));
    return false;
  }
  for (std::size_t index = 0; index < helpers.size(); index++) {
    bind_function(module, helpers[index], mpi_helper_binding(static_cast<MpiHelper>(index)));
  }
  return true;
}

namespace {

// The library may be of any ABI.
bool traces_mpi_calls(const ModuleList& all, const Options& options) {
  return options.mpi && std::ranges::any_of(all, [](const std::shared_ptr<LoadedModule>& module) {
           return module->file != nullptr && !module->file->elf().find_exports("PMPI_Init").empty();
         });
}

// The calls by which MPI's own libraries, or a profiling layer, serve the program's are left out.
bool is_mpi_call(const LoadedModule& module, std::string_view name) {
  if (!trace::mpi::is_mpi_function(name)) return false;
  const symbols::ElfFile& elf = module.file->elf();
  return !is_runtime_library(elf.soname(), elf.path()) &&
         elf.find_exports(trace::mpi::without_profiling_prefix(name)).empty() &&
         elf.find_exports("PMPI_Init").empty();
}

void choose_mpi_sites(LoadedModule& module, const ModuleList& /*all*/, const Options& options) {
  if (!options.mpi || !bind_mpi_helpers(module)) return;
  const symbols::ElfFile& elf = module.file->elf();
  if (options.clock_sync) {
    bind_function(module, protocol::kMpiHelperNames[0],
                  mpi_helper_binding(protocol::MpiHelper::kClockSyncWanted));
  }

  std::vector<std::string> names, failed;
  protocol::for_each_mpi_function([&](protocol::MpiFunction function) {
    names.push_back("P" + trace::mpi::function_name(function));
  });
  expect_stand_ins(module, names);
  for (std::size_t place = 0; place < names.size(); place++) {
    const protocol::Binding binding = protocol::mpi_function_binding(place);
    const std::string& name = names[place];
    if (elf.find_exports(name).empty() || add_stand_in(module, name, binding)) continue;
    bind_function(module, name, binding);  // --clock-sync may call it.
    failed.push_back(name.substr(1));
  }
  if (failed.empty()) return;
  add_probe_problem(
      module,
      fmt::format(
          "messages may be missing or mismatched, as {} of {} cannot be patched, such as {}; "
          "--no-mpi turns messages off",
          count_of(failed.size(), "function"), file_name(elf.path()), failed[0]));
}

}  // namespace

const ProbePlan kMpiPlan{
    .choose = choose_mpi_sites, .is_own_call = is_mpi_call, .traces_own_calls = traces_mpi_calls};

}  // namespace mixtrace::planner
