#include "probes/io/plan.h"

#include <fmt/core.h>

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "planner/intercepts.h"
#include "probes/async/wire.h"
#include "probes/io/calls.h"
#include "probes/io/function_names.h"
#include "probes/io/mpi_calls.h"
#include "probes/io/wire.h"
#include "probes/memory/wire.h"
#include "probes/mpi/plan.h"
#include "utils/files.h"
#include "utils/text.h"

namespace mixtrace::planner {
namespace {

using protocol::Binding;
using protocol::IoApi;
using protocol::IoFunction;
using protocol::IoHelper;

// A program that has a library linked in need not export it.
bool defines(LoadedModule& module, std::string_view name) {
  if (!module.file->elf().find_exports(name).empty()) return true;
  if (!module.ref.is_executable) return false;
  const auto functions = module.file->functions();
  return std::any_of(functions.begin(), functions.end(),
                     [&](const symbols::FunctionSymbol& each) { return each.name == name; });
}

template <typename Test>
bool has_stand_in(const LoadedModule& module, Test test) {
  return std::any_of(module.intercepts.begin(), module.intercepts.end(), test) ||
         std::any_of(module.functions.begin(), module.functions.end(), test);
}

const LoadedModule* owner_of(Binding binding, const ModuleList& all) {
  for (const std::shared_ptr<LoadedModule>& module : all) {
    for (const protocol::BoundAddress& bound : module->bindings) {
      if (bound.binding == binding) return module.get();
    }
  }
  return nullptr;
}

IoHelper after(IoHelper helper) { return static_cast<IoHelper>(static_cast<int>(helper) + 1); }

bool bind_helper(LoadedModule& module, IoHelper helper) {
  return bind_function(module, protocol::kIoHelperNames[static_cast<std::size_t>(helper)],
                       io_binding(helper), module.ref.is_executable);
}

std::string symbol_of(IoFunction function) {
  const protocol::IoCall& spec = function.spec();
  if (spec.symbol != nullptr) return spec.symbol;
  return (spec.api == IoApi::kMpi ? "P" : "") + trace::io_function_name(function);
}

// Those that have a stand-in for their messages, which calls our probe too.
bool has_message_stand_in(const LoadedModule& module, IoFunction function) {
  std::size_t place = 0;
  bool found = false;
  protocol::for_each_mpi_function([&](protocol::MpiFunction each) {
    const Binding binding = protocol::mpi_function_binding(place++);
    found = found || (protocol::io_function_of(each) == function &&
                      has_stand_in(module, [&](auto& site) { return site.stand_in == binding; }));
  });
  return found;
}

// Backwards, so that a variadic function comes after the one that its stand-in calls.
template <typename Wanted>
void add_stand_ins(LoadedModule& module, Wanted wanted) {
  std::vector<std::string> failed;
  bool has_previous = false;
  for (IoFunction each{protocol::kIoFunctionLimit}; each.number-- > 0;) {
    if (!each.exists() || !wanted(each)) continue;
    const std::string symbol = symbol_of(each);
    if (!defines(module, symbol)) continue;
    has_previous = (has_previous || !each.spec().is_variadic) &&
                   add_stand_in(module, symbol, io_binding(each), module.ref.is_executable);
    if (!has_previous) failed.push_back(symbol);
  }
  if (failed.empty()) return;
  add_probe_problem(
      module,
      fmt::format("--track=io misses the calls of {} of {} that cannot be patched, such as {}",
                  count_of(failed.size(), "function"), file_name(module.file->elf().path()),
                  failed.back()));
}

void stand_in_for_mpi_io(LoadedModule& module, const ModuleList& all, const Options& options) {
  if (!options.mpi && !bind_mpi_helpers(module)) return;
  if (owner_of(mpi_helper_binding(protocol::MpiHelper::kCommRank), all) != &module ||
      !bind_helper(module, IoHelper::kMpiErrorString)) {
    return;
  }
  add_stand_ins(module, [&](IoFunction each) {
    return each.spec().api == IoApi::kMpi && !has_message_stand_in(module, each);
  });
}

void stand_in_for_hdf5(LoadedModule& module, const ModuleList& all) {
  const std::string_view name = file_name(module.file->elf().path());
  // Identifiers have had 64 bits since the version that brought this function.
  if (!defines(module, "H5Drefresh")) {
    add_probe_problem(
        module,
        fmt::format("--track=io has no HDF5 layer for {}: it needs HDF5 1.10 or later", name));
    return;
  }
  if (const LoadedModule* first = owner_of(io_binding(IoHelper::kGetType), all)) {
    add_probe_problem(module, fmt::format("--track=io has no HDF5 layer for {}: the process has "
                                          "loaded another HDF5 before it, {}",
                                          name, file_name(first->file->elf().path())));
    return;
  }
  for (auto helper = IoHelper::kGetType; helper != IoHelper::kObjectName; helper = after(helper)) {
    if (bind_helper(module, helper)) continue;
    add_probe_problem(
        module,
        fmt::format("--track=io has no HDF5 layer for {}, which lacks {}; link HDF5 dynamically",
                    name, protocol::kIoHelperNames[static_cast<std::size_t>(helper)]));
    return;
  }
  for (auto helper = IoHelper::kObjectName; helper != IoHelper::kCount; helper = after(helper))
    bind_helper(module, helper);
  add_stand_ins(module, [](IoFunction each) { return each.spec().api == IoApi::kHdf5; });
}

void stand_in_for_plugin(LoadedModule& module, const ModuleList& all) {
  for (std::uint32_t plugin = 0; plugin < protocol::kMostHdf5Plugins; plugin++) {
    if (owner_of(protocol::plugin_type_binding(plugin), all) != nullptr) continue;
    if (bind_function(module, "H5PLget_plugin_type", protocol::plugin_type_binding(plugin)) &&
        add_stand_in(module, "H5PLget_plugin_info", protocol::plugin_info_binding(plugin))) {
      return;
    }
    break;
  }
  add_probe_problem(
      module,
      fmt::format("--track=io cannot probe the HDF5 plugin {}; the layers around it are complete",
                  file_name(module.file->elf().path())));
}

void choose_io_sites(LoadedModule& module, const ModuleList& all, const Options& options) {
  const symbols::ElfFile& elf = module.file->elf();
  const bool has_mpi_files = !elf.find_exports("PMPI_File_open").empty();
  // --track=async learns of the requests of MPI_File_iwrite and its kin through these.
  if (has_mpi_files &&
      (options.tracks.has(protocol::kIoTrack) || options.tracks.has(protocol::kAsyncTrack))) {
    stand_in_for_mpi_io(module, all, options);
  }
  if (!options.tracks.has(protocol::kIoTrack)) return;
  stand_in_for_syscall(module);
  if (elf.soname().starts_with("libc.so.")) {
    add_stand_ins(module, [&](IoFunction each) {
      // The stand-ins of --track=mem call our probe too.
      if (each.spec().changes_mappings()) return !options.tracks.has(protocol::kMemoryTrack);
      return each.spec().api == IoApi::kPosix || each.spec().api == IoApi::kStdio;
    });
  }
  // Wrappers, such as Darshan's, define H5Dwrite too, but not this.
  if (defines(module, "H5Iget_type") && defines(module, "H5Dwrite")) stand_in_for_hdf5(module, all);
  if (!elf.find_exports("H5PLget_plugin_info").empty()) stand_in_for_plugin(module, all);
}

}  // namespace

const ProbePlan kIoPlan{
    .choose = choose_io_sites, .track = protocol::kIoTrack, .report_option = "--io"};

}  // namespace mixtrace::planner
