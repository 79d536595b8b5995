#include "recorder/planning/selection.h"

#include <fmt/core.h>

#include <algorithm>

#include "recorder/planning/binding.h"
#include "recorder/planning/known_functions.h"
#include "recorder/planning/probes.h"
#include "recorder/planning/pruning.h"
#include "utils/files.h"
#include "utils/parallel.h"

namespace mixtrace::recorder {
namespace {

using planner::FunctionFacts;
using planner::Obstacle;
using protocol::Hook;
using protocol::SiteInfo;

constexpr std::size_t kFunctionsPerTask = 2048;

SkipReason reason_for(Obstacle obstacle) {
  switch (obstacle) {
    case Obstacle::kTooSmall:
      return SkipReason::kTooSmall;
    case Obstacle::kJumpIntoEntry:
      return SkipReason::kJumpIntoEntry;
    case Obstacle::kLoopToEntry:
      return SkipReason::kLoopToEntry;
    default:
      return SkipReason::kUnmovable;
  }
}

// These runtimes walk or move their stacks by tables of return addresses, in which ours is missing.
std::string foreign_runtime(const symbols::ElfFile& file) {
  if (file.find_section(".gopclntab") != nullptr ||
      file.find_section(".note.go.buildid") != nullptr) {
    return "it holds Go code, whose stacks cannot have a hook's frames on them";
  }
  return {};
}

std::string_view name_of_slot(ModuleFile& file, const planner::Call& call) {
  if (call.through_slot == 0) return {};
  const std::optional<std::size_t> slot = file.slot_at(call.target);
  return slot ? file.slots()[*slot].name : std::string_view();
}

// A function that ends by jumping to one that needs its real caller passes its own on.
void spread_caller_needs(LoadedModule& module) {
  ModuleFile& file = *module.file;
  const planner::ModuleFacts& facts = file.facts();
  std::vector<std::pair<std::size_t, std::size_t>> tail_calls;  // Callee, caller.
  std::vector<std::size_t> needy;
  for (std::size_t index = 0; index < facts.functions.size(); index++) {
    std::uint8_t& flags = module.functions[index].info.flags;
    for (const planner::Call& call : facts.calls_of(facts.functions[index])) {
      if (call.is_tail == 0) continue;
      if (call.through_slot != 0) {
        flags |= caller_flags(name_of_slot(file, call)) & SiteInfo::kEntryOnly;
      } else if (const std::optional<std::size_t> callee = file.function_at(call.target)) {
        tail_calls.emplace_back(*callee, index);
      }
    }
    if ((flags & SiteInfo::kEntryOnly) != 0) needy.push_back(index);
  }
  std::sort(tail_calls.begin(), tail_calls.end());
  while (!needy.empty()) {
    const std::size_t callee = needy.back();
    needy.pop_back();
    for (auto call = std::lower_bound(tail_calls.begin(), tail_calls.end(),
                                      std::pair(callee, std::size_t{0}));
         call != tail_calls.end() && call->first == callee; ++call) {
      std::uint8_t& flags = module.functions[call->second].info.flags;
      if ((flags & SiteInfo::kEntryOnly) == 0) needy.push_back(call->second);
      flags |= SiteInfo::kEntryOnly;
    }
  }
}

Hook usual_hook(const Config& config, bool has_rules, bool use_cycle_counter) {
  if (has_rules || limits_depth(config) || !use_cycle_counter) return Hook::kGeneral;
  return config.filters.min_duration_ns > 0 ? Hook::kTimed : Hook::kKeepAll;
}

}  // namespace

bool limits_depth(const Config& config) {
  const std::uint32_t depth = config.filters.max_depth;
  return depth != protocol::kDefaultMaxDepth && depth < config.max_stack;
}

bool is_instrumented(const symbols::ElfFile& file) {
  return file.imports("mcount") || file.imports("_mcount") || file.imports("__fentry__") ||
         file.imports(kReportedEntry);
}

std::shared_ptr<LoadedModule> describe_module(ModuleFiles& files, const std::string& path,
                                              std::string_view loaded_as, bool is_executable) {
  auto module = std::make_shared<LoadedModule>();
  module->file = &files.open(path);
  module->ref.is_executable = is_executable;
  std::vector<std::string>& names = module->ref.names;
  for (const std::string_view name :
       {file_name(loaded_as), file_name(path), module->file->elf().soname()}) {
    if (!name.empty() && std::find(names.begin(), names.end(), name) == names.end())
      names.emplace_back(name);
  }
  return module;
}

Selector::Selector(const Config& config, bool use_cycle_counter)
    : config_(config),
      rules_(config.filters),
      patches_(config.filters),
      usual_hook_(usual_hook(config, !rules_.empty(), use_cycle_counter)) {}

void Selector::select(const ModuleList& all, std::span<LoadedModule* const> fresh) const {
  for (LoadedModule* module : fresh) choose_functions(*module);
  for (LoadedModule* module : fresh) choose_probes(*module);
  for (LoadedModule* module : fresh) choose_library_calls(*module, all);
  if (config_.prune && config_.filters.min_duration_ns > 0 && !config_.estimate_returns) {
    prune(all, fresh, config_.filters.min_duration_ns);
  }
}

void Selector::set_hook(Choice& choice) const {
  if (config_.estimate_returns) choice.info.flags |= SiteInfo::kEntryOnly;
  choice.hook = (choice.info.flags & SiteInfo::kEntryOnly) != 0 ? Hook::kGeneral : usual_hook_;
}

Choice Selector::choose_function(LoadedModule& module, std::size_t index, bool is_profiled,
                                 bool is_reported) const {
  const symbols::FunctionSymbol& symbol = module.file->functions()[index];
  const FunctionFacts& facts = module.file->facts().functions[index];
  Choice choice;
  if (facts.has(FunctionFacts::kNeedsRealCaller)) choice.info.flags = SiteInfo::kEntryOnly;
  for (const std::string_view alias : symbol.aliases) choice.info.flags |= caller_flags(alias);
  choice.info.flags |= caller_flags(symbol.name);
  if (facts.obstacle == Obstacle::kNotAFunction || is_boilerplate(symbol.name)) return choice;

  const std::string made_up = symbol.name.empty() ? module.file->name_of(symbol) : std::string();
  const filter::FunctionRef function{.symbol = symbol.name.empty() ? made_up : symbol.name};
  const filter::PatchChoice wish = patches_.match(module.ref, function);
  if (wish == filter::PatchChoice::kUnpatch ||
      (wish == filter::PatchChoice::kUnmentioned && !is_profiled && !is_reported)) {
    return choice;
  }
  if (!rules_.empty()) choice.rule = rules_.match(module.ref, function);
  choice.fate = is_reported ? Fate::kReported : Fate::kHooked;
  if (!is_reported && (facts.obstacle != Obstacle::kNone || is_unwinder_internal(symbol.name))) {
    choice.fate = Fate::kSkipped;
    choice.reason =
        facts.obstacle != Obstacle::kNone ? reason_for(facts.obstacle) : SkipReason::kReserved;
  }
  return choice;
}

void Selector::choose_functions(LoadedModule& module) const {
  ModuleFile& file = *module.file;
  const bool instrumented = is_instrumented(file.elf());
  if (!patches_.covers(module.ref) && !instrumented) return;
  if (!config_.estimate_returns) module.obstacle = foreign_runtime(file.elf());
  if (!module.obstacle.empty()) return;

  const planner::ModuleFacts& facts = file.facts();
  const std::size_t count = facts.functions.size();
  std::vector<bool> profiled(count), reported(count);
  for (std::size_t index = 0; instrumented && index < count; index++) {
    for (const planner::Call& call : facts.calls_of(facts.functions[index])) {
      const std::string_view callee = name_of_slot(file, call);
      if (callee == kReportedEntry) reported[index] = true;
      if (is_profiling_call(callee) && call.is_tail == 0) {
        profiled[index] = true;
        module.profiling_calls.push_back(call);
      }
    }
  }
  module.functions.resize(count);
  parallel_for((count + kFunctionsPerTask - 1) / kFunctionsPerTask, usable_cpus(),
               [&](std::size_t task, unsigned) {
                 for (std::size_t index = task * kFunctionsPerTask;
                      index < std::min(count, (task + 1) * kFunctionsPerTask); index++) {
                   module.functions[index] =
                       choose_function(module, index, profiled[index], reported[index]);
                 }
               });
  spread_caller_needs(module);
  for (Choice& choice : module.functions) set_hook(choice);
}

void Selector::choose_library_calls(LoadedModule& module, const ModuleList& all) const {
  ModuleFile& file = *module.file;
  const bool wanted =
      config_.library_calls == LibraryCalls::kNested ||
      (config_.library_calls == LibraryCalls::kExecutable && module.ref.is_executable);
  if (wanted || !module.functions.empty()) module.imports.resize(file.slots().size());
  if (!wanted) return;

  const bool any_analysed = std::any_of(
      all.begin(), all.end(), [](const auto& other) { return !other->functions.empty(); });
  for (const planner::SlotBranch& branch : planner::find_slot_branches(file.elf(), file.slots())) {
    const std::string_view name = file.slots()[branch.slot].name;
    Choice& choice = module.imports[branch.slot].choice;
    if (choice.fate == Fate::kUnselected) {
      if (is_hidden_library_call(name)) continue;
      const Choice* target = any_analysed ? bound_function(module, branch.slot, all) : nullptr;
      // A call is counted once: a function with a hook of its own needs none on the way to it.
      if (target != nullptr && target->fate != Fate::kUnselected && target->fate != Fate::kSkipped)
        continue;
      if (target != nullptr) choice.info.flags = target->info.flags;
      choice.fate = Fate::kHooked;
      if (!rules_.empty())
        choice.rule = rules_.match(module.ref, {.symbol = name, .is_library_call = true});
      choice.info.flags |= caller_flags(name);
      set_hook(choice);
    }
    module.branches.push_back(branch);
  }
}

std::optional<protocol::FunctionRule> Selector::rule_for_reported(const LoadedModule& module,
                                                                  std::string_view symbol) const {
  if (patches_.match(module.ref, {.symbol = symbol}) == filter::PatchChoice::kUnpatch)
    return std::nullopt;
  return rules_.match(module.ref, {.symbol = symbol});
}

std::vector<std::string> Selector::unmatched_patterns() const {
  std::vector<std::string> warnings;
  for (const bool is_patch : {true, false}) {
    for (const filter::Unmatched& item : is_patch ? patches_.unmatched() : rules_.unmatched()) {
      const char* problem = item.module_missing
                                ? "names a module that was not loaded; give the start of its file "
                                  "name, as `mixtrace doctor` lists it"
                            : is_patch ? "matched no function; check the name with `nm -C`, and "
                                         "add @MODULE or @* for one in a library"
                                       : "matched no traced function, so it had no effect; check "
                                         "the name, and that -P covers its module";
      warnings.push_back(fmt::format("{} {} {}", item.option, item.item, problem));
    }
  }
  return warnings;
}

}  // namespace mixtrace::recorder
