#include "recorder/planning/probes.h"

#include <algorithm>

#include "recorder/planning/known_functions.h"

namespace mixtrace::recorder {
namespace {

using protocol::Hook;
using symbols::ExportedFunction;

// A program that has the unwinder linked in does not export it.
std::optional<ExportedFunction> find_definition(LoadedModule& module, std::string_view name) {
  const std::vector<ExportedFunction> exports = module.file->elf().find_exports(name);
  if (!exports.empty()) return exports[0];
  if (module.functions.empty() || module.file->elf().imports("_Unwind_Resume")) return std::nullopt;
  for (const symbols::FunctionSymbol& function : module.file->functions()) {
    if (function.name == name) return ExportedFunction{function.address, function.size};
  }
  return std::nullopt;
}

void add_probe(LoadedModule& module, const ExportedFunction& function, const SystemProbe& probe,
               std::uint64_t helper = 0) {
  const auto same = [&](const ProbeSite& site) { return site.address == function.address; };
  if (function.indirect || std::any_of(module.probes.begin(), module.probes.end(), same)) return;

  ProbeSite site{.address = function.address,
                 .hook = probe.hook,
                 .info = {.probe = probe.probe, .flags = caller_flags(probe.name)},
                 .helper = helper};
  const std::optional<std::size_t> index =
      module.functions.empty() ? std::nullopt : module.file->function_at(function.address);
  if (index) {
    Choice& choice = module.functions[*index];
    if (choice.fate == Fate::kHooked && probe.hook == Hook::kGeneral) {
      // One site serves both.
      choice.hook = Hook::kGeneral;
      choice.info.probe = probe.probe;
      return;
    }
    if (choice.fate == Fate::kHooked)
      choice = {.fate = Fate::kSkipped, .reason = SkipReason::kReserved};
    site.facts = module.file->facts().functions[*index];
  } else {
    const symbols::FunctionSymbol symbol{
        .address = function.address, .size = function.size, .name = probe.name};
    site.facts = planner::analyse_function(module.file->elf(), symbol);
  }
  if (site.facts.obstacle == planner::Obstacle::kNone) module.probes.push_back(site);
}

}  // namespace

void choose_probes(LoadedModule& module) {
  const symbols::ElfFile& elf = module.file->elf();
  if (is_c_library(elf.soname())) {
    for (const SystemProbe& probe : system_probes()) {
      for (const ExportedFunction& version : elf.find_exports(probe.name))
        add_probe(module, version, probe);
    }
  }
  // A program built with -pg has its own, which libraries then call in place of ours.
  for (const ExportedFunction& own : elf.find_exports("__gmon_start__")) {
    add_probe(module, own, {"__gmon_start__", protocol::Probe::kModuleInit});
  }
  const std::optional<ExportedFunction> resume = find_definition(module, "_Unwind_Resume");
  if (!resume) return;
  module.unwind_resume = resume->address;
  const std::optional<ExportedFunction> backtrace = find_definition(module, "_Unwind_Backtrace");
  const std::optional<ExportedFunction> get_ip = find_definition(module, "_Unwind_GetIP");
  if (backtrace && get_ip) {
    add_probe(module, *backtrace, {.name = "_Unwind_Backtrace", .hook = Hook::kUnwindBacktrace},
              get_ip->address);
  }
}

}  // namespace mixtrace::recorder
