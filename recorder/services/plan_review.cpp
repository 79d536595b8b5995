#include "recorder/services/plan_review.h"

#include <fmt/core.h>

#include "planner/hidden_calls.h"
#include "symbols/demangle.h"
#include "utils/files.h"
#include "utils/log.h"

namespace mixtrace::recorder {
namespace {

// With so few chosen, the user has named each function and wants to hear of each.
constexpr std::uint64_t kFewFunctions = 8;

}  // namespace

void PlanReview::review(const Registry::Locked& state, planner::LoadedModule& module) {
  planner::ModuleFile& file = *module.file;
  const planner::HookCounts hook_counts = planner::count_hooks(module);
  const std::string_view name = file_name(file.elf().path());
  if (!module.probe_problem.empty()) problems_.add(module.probe_problem);
  if (!module.obstacle.empty()) {
    problems_.add(
        fmt::format("the functions of {} are not traced: {}; try -e", name, module.obstacle));
  }
  if (hook_counts.chosen() + hook_counts.library_calls == 0 || !reviewed_.insert(&file).second)
    return;
  state->hook_counts += hook_counts;
  log::debug(fmt::format("{}: {} hooked, {} pruned, {} skipped, {} library calls", name,
                         hook_counts.hooked, hook_counts.pruned, hook_counts.skipped,
                         hook_counts.library_calls));
  std::vector<std::size_t> hiding_places = planner::find_hiding_places(module);
  for (std::size_t index = 0; index < module.functions.size(); index++) {
    const planner::Choice& choice = module.functions[index];
    if (choice.fate != planner::Fate::kSkipped ||
        (hook_counts.chosen() > kFewFunctions && !choice.rule.is_named()))
      continue;
    std::erase(hiding_places, index);
    problems_.add(fmt::format(
        "{} in {} is not traced, because {}; build it with -fpatchable-function-entry=5",
        symbols::demangle(file.name_of(file.functions()[index]), config_.filters.demangle), name,
        planner::explain(choice.reason)));
  }
  hiding_places_.add(state, module, hiding_places);
  if (module.functions.empty() || !module.ref.is_executable || module.loaded_late ||
      reviewed_.size() > 1)
    return;
  if (file.table().stripped()) {
    log::warn(fmt::format(
        "{} is stripped, so its own functions show as <{}+0xOFFSET>; trace an unstripped "
        "build, or install its debug file",
        name, name));
  } else if (config_.source_lines && !config_.values.automatic && !file.lines().available()) {
    log::warn(fmt::format("--srcline finds no source lines in {}; build it with -g", name));
  }
}

}  // namespace mixtrace::recorder
