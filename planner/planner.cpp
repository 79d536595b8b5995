#include "planner/planner.h"

#include <fmt/core.h>

#include <algorithm>

#include "planner/files/known_functions.h"
#include "planner/files/source_names.h"
#include "planner/imports.h"
#include "planner/intercepts.h"
#include "planner/probe_plan.h"
#include "planner/pruning.h"
#include "planner/python_interpreter.h"
#include "planner/return_intercepts.h"
#include "planner/values/known_signature.h"
#include "symbols/generated_symbols.h"
#include "utils/files.h"
#include "utils/parallel.h"

namespace mixtrace::planner {
namespace {

using protocol::FunctionRule;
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

std::string_view name_of_slot(ModuleFile& file, const Call& call) {
  if (call.through_slot == 0) return {};
  const std::optional<std::size_t> slot = file.slot_at(call.target);
  return slot ? file.slots()[*slot].name : std::string_view();
}

// A function that ends by jumping to one that needs its real caller passes its own on.
void spread_caller_needs(LoadedModule& module) {
  ModuleFile& file = *module.file;
  const ModuleFacts& facts = file.facts();
  std::vector<std::pair<std::size_t, std::size_t>> tail_calls;  // Callee, caller.
  std::vector<std::size_t> needy;
  for (std::size_t index = 0; index < facts.functions.size(); index++) {
    std::uint8_t& flags = module.functions[index].info.flags;
    for (const Call& call : facts.calls_of(facts.functions[index])) {
      if (call.is_tail == 0) continue;
      if (call.through_slot != 0) {
        flags |= caller_flags(name_of_slot(file, call)) & SiteInfo::kEntryOnly;
        if (name_of_slot(file, call) == "swapcontext")
          module.functions[index].info.intercept = protocol::Intercept::kLeadsToSwapContext;
      } else if (const std::optional<std::size_t> callee = file.function_at(call.target)) {
        // A landing pad jumps to the function's own cold part, which has its frame and registers.
        if (facts.functions[*callee].obstacle == Obstacle::kNotAFunction) continue;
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
      if (module.functions[callee].info.intercept == protocol::Intercept::kLeadsToSwapContext)
        module.functions[call->second].info.intercept = protocol::Intercept::kLeadsToSwapContext;
    }
  }
}

// A thunk that only leads to its function, whose hook then counts the call. A compiler may also
// copy the function's body into the thunk.
bool is_mere_thunk(ModuleFile& file, std::size_t index) {
  const std::optional<std::string> target = symbols::target_of_thunk(file.functions()[index].name);
  if (!target) return false;
  const auto is_target = [&](std::string_view symbol) {
    // One that adjusts the result too goes through a second thunk.
    return !symbols::is_split_part(symbol) && (symbol.substr(0, symbol.find('.')) == *target ||
                                               symbols::target_of_thunk(symbol) == target);
  };
  int calls = 0;
  for (const Call& call : file.facts().calls_of(file.facts().functions[index])) {
    const std::string_view imported = name_of_slot(file, call);
    if (is_profiling_call(imported) || imported == "__stack_chk_fail") continue;
    const symbols::FunctionSymbol* const callee =
        call.through_slot == 0 ? file.table().containing(call.target) : nullptr;
    if (callee != nullptr
            ? !is_target(callee->name) && std::ranges::none_of(callee->aliases, is_target)
            : !is_target(imported)) {
      return false;
    }
    calls++;
  }
  return calls > 0;
}

// What the compiler has added beside a function of the source. To count it would count that twice.
bool is_compilers_own(const symbols::FunctionSymbol& function) {
  const auto chooses_clone = [](std::string_view symbol) { return symbol.ends_with(".resolver"); };
  return chooses_clone(function.name) || std::ranges::any_of(function.aliases, chooses_clone) ||
         symbols::is_body(function.name) || symbols::is_openmp_helper(function.name);
}

bool is_call_of_probe(std::span<const ProbePlan* const> probes, const LoadedModule& caller,
                      std::string_view symbol) {
  return std::ranges::any_of(probes, [&](const ProbePlan* probe) {
    return probe->is_own_call != nullptr && probe->is_own_call(caller, symbol);
  });
}

// Whether -D cuts calls off before --max-stack does, which counts what it drops and warns of it.
bool limits_depth(const Options& options) { return options.filters.max_depth < options.max_stack; }

bool may_toggle_tracing(const Options& options, const filter::RuleSet& rules) {
  return options.agent || !options.starts_tracing || !options.signal_actions.empty() ||
         rules.uses(FunctionRule::kTraceOn | FunctionRule::kTraceOff | FunctionRule::kFinish);
}

// That of a function which no pattern names. The fast hooks know of no filter but -t.
Hook usual_hook(const Options& options, const filter::RuleSet& rules, bool use_cycle_counter) {
  constexpr std::uint32_t kOwnCallOnly =
      FunctionRule::kTrace | FunctionRule::kRecover | FunctionRule::kValues;
  if (rules.uses(~kOwnCallOnly) || rules.needs_source_files() || limits_depth(options) ||
      may_toggle_tracing(options, rules) || !use_cycle_counter) {
    return Hook::kGeneral;
  }
  return options.filters.min_duration_ns > 0 ? Hook::kTimed : Hook::kKeepAll;
}

}  // namespace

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

Planner::Planner(const Options& options, const Surroundings& surroundings)
    : options_(options),
      rules_(std::make_unique<filter::RuleSet>(options.filters)),
      rules_of_untraced_(std::make_unique<filter::RuleSet>(options.filters)),
      patches_(options.filters),
      values_(options.values, options.filters, *rules_),
      events_(options.values, options.filters),
      usual_hook_(events_.watches()
                      ? Hook::kGeneral
                      : usual_hook(options, *rules_, surroundings.uses_cycle_counter)),
      is_python_script_(surroundings.is_python_script()),
      times_system_calls_(surroundings.uses_cycle_counter) {
  if (options.samples &&
      (options.filters.min_duration_ns > 0 || rules_->uses(FunctionRule::kTime))) {
    ticks_ = choose_ticks(rules_->least_min_duration(), times_system_calls_ && !needs_each_call(),
                          surroundings.check_perf_timer);
    ticks_.settings.measures_time_off_cpu =
        !ticks_.settings.uses_perf && surroundings.records_switches();
  }
}

// Whether an option depends on calls that it does not name, so that no hook may rest.
bool Planner::needs_each_call() const {
  return !prunes_below(1) || options_.estimate_returns || options_.tracks.any() ||
         options_.values.automatic || limits_depth(options_) ||
         rules_->uses(FunctionRule::kDepth) || events_.watches() || events_.has_sdt_probes();
}

void Planner::choose(const ModuleList& all, std::span<LoadedModule* const> fresh) const {
  for (LoadedModule* module : fresh) choose_functions(*module);
  for (LoadedModule* module : fresh) {
    rules_->note_loaded(module->ref);
    values_.note_loaded(module->ref);
    module->may_rest = ticks_.settings.may_rest;
    choose_intercepts(*module);
    if (ticks_.settings.takes_samples) choose_tick_intercepts(*module);
    if (!values_.empty()) guard_signal_masks(*module);  // See libmcount/safe_read.h.
  }
  for (const ProbePlan* probe : options_.probes) {
    for (LoadedModule* module : fresh) probe->choose(*module, all, options_);
  }
  for (LoadedModule* module : fresh) {
    if (options_.python) bind_python(*module, all);
  }
  choose_library_calls(all, fresh);
  if (!options_.estimate_returns)
    choose_return_intercepts(all, fresh, options_.library_calls == LibraryCalls::kNested);
  for (LoadedModule* module : fresh) events_.choose(*module, all);
  match_untraced_symbols(fresh);
  if (prunes_below(1) && !options_.estimate_returns) {
    // The runtime counts a merged call and those that it stands for as one level.
    const bool may_merge = values_.empty() && options_.max_stack >= protocol::kDefaultMaxDepth;
    prune(all, fresh,
          {.min_duration_ns = rules_->least_min_duration(),
           .may_merge = may_merge,
           .hooks_rest = ticks_.settings.may_rest});
  }
  for (LoadedModule* module : fresh) {
    if (ticks_.settings.takes_samples && times_system_calls_ &&
        foreign_runtime(module->file->elf()).empty())
      choose_timed_system_calls(*module);
  }
}

// The agent may lower the threshold, and code that is running cannot be patched safely.
bool Planner::prunes_below(std::uint64_t duration) const {
  return options_.prune && !options_.agent && rules_->least_min_duration() >= duration;
}

bool Planner::has_fast_hook(const FunctionRule& rule) const {
  return usual_hook_ != Hook::kGeneral && !rule.is_named();
}

void Planner::set_hook(Choice& choice) const {
  if (options_.estimate_returns) choice.info.flags |= SiteInfo::kEntryOnly;
  const bool is_special = (choice.info.flags & SiteInfo::kEntryOnly) != 0 || choice.rule.is_named();
  choice.hook = is_special ? Hook::kGeneral : usual_hook_;
}

Choice Planner::choose_function(LoadedModule& module, std::size_t index, bool is_profiled,
                                bool is_reported) const {
  const symbols::FunctionSymbol& symbol = module.file->functions()[index];
  const FunctionFacts& facts = module.file->facts().functions[index];
  Choice choice;
  if (facts.has(FunctionFacts::kNeedsRealCaller)) choice.info.flags = SiteInfo::kEntryOnly;
  for (const std::string_view alias : symbol.aliases) choice.info.flags |= caller_flags(alias);
  choice.info.flags |= caller_flags(symbol.name);
  if (facts.obstacle == Obstacle::kNotAFunction || is_boilerplate(symbol.name) ||
      is_compilers_own(symbol) || is_mere_thunk(*module.file, index)) {
    return choice;
  }

  const std::string made_up = symbol.name.empty() ? module.file->name_of(symbol) : std::string();
  const filter::FunctionRef function{
      .symbol = symbol.name.empty() ? made_up : module.file->symbol_of(symbol)};
  const filter::PatchChoice wish = patches_.match(module.ref, function);
  if (wish == filter::PatchChoice::kUnpatch ||
      (wish == filter::PatchChoice::kUnmentioned && !is_profiled && !is_reported)) {
    return choice;
  }
  choice.rule = rule_for(module, function.symbol, &symbol);
  const bool is_small = symbol.size != 0 && symbol.size < options_.filters.min_size;
  if (is_always_too_small(choice.rule) || (is_small && !is_profiled && !is_reported)) return choice;
  if (choice.rule.has(FunctionRule::kRecover)) choice.info.flags |= SiteInfo::kEntryOnly;
  choice.fate = is_reported ? Fate::kReported : Fate::kHooked;
  if (!is_reported && (facts.obstacle != Obstacle::kNone || is_unwinder_internal(symbol.name))) {
    choice.fate = Fate::kSkipped;
    choice.reason =
        facts.obstacle != Obstacle::kNone ? reason_for(facts.obstacle) : SkipReason::kReserved;
  }
  return choice;
}

void Planner::choose_functions(LoadedModule& module) const {
  if (std::exchange(module.has_chosen_functions, true)) return;
  ModuleFile& file = *module.file;
  if (ticks_.settings.takes_samples && times_system_calls_) file.system_calls();
  const bool instrumented = is_instrumented(file.elf());
  if (!patches_.covers(module.ref) && !instrumented) return;
  std::optional<filter::PatchSet> of_interpreter;
  if (options_.python && module.ref.is_executable && is_traceable_python_command(file.elf()))
    of_interpreter.emplace(filters_for_interpreter(options_.filters));
  if (of_interpreter && !of_interpreter->covers(module.ref) && !instrumented) return;
  if (!options_.estimate_returns) module.obstacle = foreign_runtime(file.elf());
  if (!module.obstacle.empty()) return;

  const ModuleFacts& facts = file.facts();
  const std::size_t count = facts.functions.size();
  std::vector<bool> profiled(count), reported(count);
  for (std::size_t index = 0; instrumented && index < count; index++) {
    for (const Call& call : facts.calls_of(facts.functions[index])) {
      const std::string_view callee = name_of_slot(file, call);
      if (callee == kReportedEntry) reported[index] = true;
      if (is_profiling_call(callee) && call.is_tail == 0) {
        profiled[index] = true;
        module.profiling_calls.push_back(call);
      }
    }
  }
  // The large code model calls through a register, so we cannot tell which functions do.
  const auto none = [](const std::vector<bool>& flags) {
    return std::count(flags.begin(), flags.end(), true) == 0;
  };
  if (instrumented && none(profiled) && none(reported) && !file.elf().imports(kReportedEntry))
    profiled.flip();
  module.functions.resize(count);
  parallel_for((count + kFunctionsPerTask - 1) / kFunctionsPerTask, usable_cpus(),
               [&](std::size_t task, unsigned) {
                 for (std::size_t index = task * kFunctionsPerTask;
                      index < std::min(count, (task + 1) * kFunctionsPerTask); index++) {
                   module.functions[index] =
                       choose_function(module, index, profiled[index], reported[index]);
                 }
               });
  for (std::size_t index = 0; of_interpreter && !instrumented && index < count; index++) {
    const std::string name = file.name_of(file.functions()[index]);
    if (of_interpreter->match(module.ref, {.symbol = name}) != filter::PatchChoice::kPatch)
      module.functions[index].fate = Fate::kUnchosen;
  }
  spread_caller_needs(module);
  for (Choice& choice : module.functions) set_hook(choice);
}

// The library calls of a Python program are those of its Python code. The interpreter's own, and
// those of what starts it, would bury them.
bool Planner::wants_library_calls(const LoadedModule& module, const ModuleList& all) const {
  const auto is_chosen = [](const Choice& choice) { return choice.fate != Fate::kUnchosen; };
  if (options_.python && std::ranges::none_of(module.functions, is_chosen)) {
    ModuleFile* const executable = all.front()->file;
    if ((is_python_script_ && !options_.force) || (module.is_python && !module.ref.is_executable) ||
        (executable != nullptr && is_python_command(executable->elf()))) {
      return false;
    }
  }
  return options_.library_calls == LibraryCalls::kNested ||
         (options_.library_calls == LibraryCalls::kExecutable && module.ref.is_executable);
}

void Planner::choose_library_calls(const ModuleList& all,
                                   std::span<LoadedModule* const> fresh) const {
  std::vector<const ProbePlan*> probes;
  for (const ProbePlan* probe : options_.probes) {
    if (probe->is_own_call == nullptr || options_.library_calls == LibraryCalls::kNone) continue;
    const auto makes_call = [&](const LoadedModule* module) {
      return std::ranges::any_of(module->file->slots(), [&](const symbols::ImportSlot& slot) {
        return probe->is_own_call(*module, slot.name);
      });
    };
    // For one more of thousands of libraries, the last test is the dearest.
    if ((fresh.size() > 1 || std::ranges::any_of(fresh, makes_call)) &&
        probe->traces_own_calls(all, options_))
      probes.push_back(probe);
  }
  for (LoadedModule* module : fresh) choose_library_calls(*module, all, probes);
}

void Planner::choose_library_calls(LoadedModule& module, const ModuleList& all,
                                   std::span<const ProbePlan* const> probes) const {
  ModuleFile& file = *module.file;
  const bool wants_all = wants_library_calls(module, all);
  const auto is_wanted = [&](const symbols::ImportSlot& slot) {
    return wants_all || is_call_of_probe(probes, module, slot.name);
  };
  const bool wanted =
      wants_all || (!probes.empty() && std::ranges::any_of(file.slots(), is_wanted));
  if (wanted || !module.functions.empty()) module.imports.resize(file.slots().size());
  if (!wanted) return;

  const bool any_analysed = std::any_of(
      all.begin(), all.end(), [](const auto& other) { return !other->functions.empty(); });
  for (const SlotBranch& branch : find_slot_branches(file.elf(), file.slots())) {
    if (!is_wanted(file.slots()[branch.slot])) continue;
    const std::string_view name = file.slots()[branch.slot].name;
    Choice& choice = module.imports[branch.slot].choice;
    if (choice.fate == Fate::kUnchosen) {
      const std::string symbol = name_of_import(file.elf(), name);
      const filter::FunctionRef call{.symbol = symbol, .is_library_call = true};
      if (is_hidden_library_call(name) ||
          patches_.match(module.ref, call) == filter::PatchChoice::kUnpatch) {
        continue;
      }
      const Choice* target = any_analysed ? bound_function(module, branch.slot, all) : nullptr;
      // A call is counted once: a function with a hook of its own needs none on the way to it.
      if (target != nullptr && target->fate != Fate::kUnchosen && target->fate != Fate::kSkipped)
        continue;
      if (target != nullptr) choice.info.flags = target->info.flags;
      choice.rule = rules_->match(module.ref, call);
      if (is_always_too_small(choice.rule)) continue;
      if (choice.rule.has(FunctionRule::kRecover)) choice.info.flags |= SiteInfo::kEntryOnly;
      choice.fate = Fate::kHooked;
      if (const LoadedModule* definer = resolve_import(module, branch.slot, all).definer) {
        module.imports[branch.slot].library = definer->ref.names.front();
      }
      choice.info.flags |= caller_flags(name);
      if (name == "swapcontext") choice.info.intercept = protocol::Intercept::kLeadsToSwapContext;
      set_hook(choice);
    }
    module.branches.push_back(branch);
  }
}

std::optional<FunctionRule> Planner::rule_for_reported(
    const LoadedModule& module, std::string_view symbol,
    const symbols::FunctionSymbol* function) const {
  // Even if it is inlined, the function behind a thunk reports itself.
  if (symbols::is_thunk(symbol) || (function != nullptr && is_compilers_own(*function)))
    return std::nullopt;
  if (patches_.match(module.ref, {.symbol = symbol}) == filter::PatchChoice::kUnpatch)
    return std::nullopt;
  const FunctionRule rule = rule_for(module, symbol, function);
  return is_always_too_small(rule) ? std::nullopt : std::optional(rule);
}

// A hook may have dropped the call by a condition, which cannot be tested again.
std::optional<FunctionRule> Planner::rule_for_pointer_call(const LoadedModule& caller,
                                                           std::string_view symbol) const {
  const filter::FunctionRef call{.symbol = symbol, .is_library_call = true};
  if (options_.library_calls == LibraryCalls::kNone ||
      !is_call_of_probe(options_.probes, caller, symbol) ||
      patches_.match(caller.ref, call) == filter::PatchChoice::kUnpatch) {
    return std::nullopt;
  }
  const FunctionRule rule = rules_->match(caller.ref, call);
  return rule.has(FunctionRule::kCondition) ? std::nullopt : std::optional(rule);
}

std::optional<FunctionRule> Planner::rule_for_python(const filter::ModuleRef& module,
                                                     const filter::FunctionRef& function) const {
  // Where the interpreter is traced, its functions are chosen as those of an executable are.
  const filter::ModuleRef as_executable{.names = module.names, .is_executable = true};
  if (patches_.match(as_executable, function) == filter::PatchChoice::kUnpatch) return std::nullopt;
  return rules_->match(module, function);
}

FunctionRule Planner::rule_for(const LoadedModule& module, std::string_view name,
                               const symbols::FunctionSymbol* symbol) const {
  std::optional<symbols::SourceLine> source;
  if (symbol != nullptr && needs_source_files())
    source = module.file->lines().of_function(symbol->address);
  FunctionRule rule = rules_->match(
      module.ref, {.symbol = name,
                   .size = symbol != nullptr ? static_cast<std::uint32_t>(symbol->size) : 0,
                   .file = source ? source->file : std::string_view()});
  if (symbol != nullptr) follow_condition(rule, *module.file, symbol->address);
  return rule;
}

// Such a function needs no hook.
bool Planner::is_always_too_small(const FunctionRule& rule) const {
  return rule.code_size != 0 && rule.code_size < options_.filters.min_size && !rule.is_named() &&
         !rules_->uses(FunctionRule::kSize) && !options_.agent;
}

void Planner::match_untraced_symbols(std::span<LoadedModule* const> fresh) const {
  for (LoadedModule* module : fresh) {
    const protocol::FilterSettings found = filter_settings();
    if ((found.has_selection || !rules_->uses(FunctionRule::kSelect)) &&
        (found.has_callers || !rules_->uses(FunctionRule::kCaller))) {
      return;
    }
    for (const symbols::FunctionSymbol& symbol : module->file->functions()) {
      rules_of_untraced_->match(module->ref, {.symbol = module->file->symbol_of(symbol)});
    }
    for (const symbols::ImportSlot& slot : module->file->slots()) {
      rules_of_untraced_->match(module->ref, {.symbol = slot.name, .is_library_call = true});
    }
  }
}

void Planner::replace_rules(const filter::Config& filters) {
  rules_ = std::make_unique<filter::RuleSet>(filters);
  rules_of_untraced_ = std::make_unique<filter::RuleSet>(filters);
}

bool Planner::holds_entries() const {
  return options_.filters.min_duration_ns > 0 || may_toggle_tracing(options_, *rules_) ||
         rules_->uses(FunctionRule::kCaller | FunctionRule::kTime);
}

bool Planner::needs_function_table() const {
  return !values_.empty() || events_.watches() || events_.has_sdt_probes() || !rules_->empty() ||
         options_.filters.min_size > 0 || options_.agent || limits_depth(options_);
}

protocol::FilterSettings Planner::filter_settings() const {
  protocol::FilterSettings settings = rules_->settings();
  const protocol::FilterSettings untraced = rules_of_untraced_->settings();
  settings.has_selection |= untraced.has_selection;
  settings.has_callers |= untraced.has_callers;
  if (expects_python_) {
    settings.has_selection |= rules_->uses(FunctionRule::kSelect);
    settings.has_callers |= rules_->uses(FunctionRule::kCaller);
    settings.has_locations |= rules_->uses(FunctionRule::kInLocation);
  }
  if (settings.max_depth >= options_.max_stack) settings.max_depth = protocol::kLargestMaxDepth;
  return settings;
}

std::vector<std::string> Planner::unmatched_patterns() const {
  std::vector<std::string> warnings = events_.unmatched();
  std::vector<filter::Unmatched> rules = rules_->unmatched();
  for (filter::Unmatched& item : values_.unmatched()) rules.push_back(std::move(item));
  for (const bool is_patch : {true, false}) {
    for (const filter::Unmatched& item : is_patch ? patches_.unmatched() : rules) {
      const char* problem =
          item.module_missing   ? "names a module that was not loaded; give the start of its file "
                                  "name, as `mixtrace doctor` lists it"
          : is_patch            ? "matched no function; check the name with `nm -C`, and "
                                  "add @MODULE or @* for one in a library"
          : item.option == "-L" ? "matched no source file; check the name, and build with -g"
                                : "matched no traced function; check the name, and that -P covers "
                                  "its module";
      warnings.push_back(fmt::format("{} {} {}", item.option, item.item, problem));
    }
  }
  return warnings;
}

}  // namespace mixtrace::planner
