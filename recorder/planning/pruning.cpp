#include "recorder/planning/pruning.h"

#include <algorithm>

#include "recorder/planning/binding.h"
#include "recorder/planning/known_functions.h"

namespace mixtrace::recorder {
namespace {

using planner::FunctionFacts;
using protocol::Hook;

// So a bounded function stays below the threshold even if every instruction misses the cache.
constexpr std::uint64_t kNanosPerInstruction = 100;
constexpr std::uint32_t kHookInstructions = 60;
// Bounds our own stack. A function reached this deep is taken for unbounded.
constexpr int kDeepestChain = 2000;

constexpr Work kUnboundedWork{};

class Pruner {
 public:
  Pruner(const ModuleList& all, std::uint64_t min_duration_ns)
      : all_(all),
        budget_(std::min<std::uint64_t>(min_duration_ns / kNanosPerInstruction,
                                        Work::kUnbounded - 1)) {}

  Work visit_function(LoadedModule& module, std::size_t index, int depth) {
    Choice& choice = module.functions[index];
    if (choice.work) return *choice.work;
    if (depth > kDeepestChain) return kUnboundedWork;
    choice.work = kUnboundedWork;  // For callees that come back to it.
    const bool opaque = choice.fate == Fate::kReported ||
                        choice.info.probe != protocol::Probe::kNone || choice.stand_in;
    return decide(choice, opaque ? kUnboundedWork : work_of_body(module, index, depth));
  }

  Work visit_import(LoadedModule& module, std::size_t slot, int depth) {
    Choice& choice = module.imports[slot].choice;
    if (choice.work) return *choice.work;
    const Work work = work_of_target(module, slot, depth);
    // A recursion may have come through this import meanwhile.
    return choice.work ? *choice.work : decide(choice, work);
  }

 private:
  Work work_of_body(LoadedModule& module, std::size_t index, int depth) {
    const planner::ModuleFacts& facts = module.file->facts();
    const FunctionFacts& function = facts.functions[index];
    if (function.has(FunctionFacts::kUnbounded)) return kUnboundedWork;
    Work work{.has_handler = function.has(FunctionFacts::kHasUnreachedCode)};
    std::uint64_t instructions = function.instruction_count;
    for (const planner::Call& call : facts.calls_of(function)) {
      if (call.is_reached == 0) continue;
      const Work callee = work_of_call(module, call, depth + 1);
      instructions += callee.instructions;
      if (instructions > budget_) return kUnboundedWork;
      work.has_hook |= callee.has_hook;
      work.has_handler |= callee.has_hook && callee.has_handler;
    }
    if (instructions <= budget_) work.instructions = static_cast<std::uint32_t>(instructions);
    return work;
  }

  Work work_of_call(LoadedModule& module, const planner::Call& call, int depth) {
    if (call.through_slot != 0) {
      const std::optional<std::size_t> slot = module.file->slot_at(call.target);
      return slot ? visit_import(module, *slot, depth) : kUnboundedWork;
    }
    const std::optional<std::size_t> callee = module.file->function_at(call.target);
    return callee ? visit_function(module, *callee, depth) : kUnboundedWork;
  }

  Work work_of_target(LoadedModule& module, std::size_t slot, int depth) {
    const std::string_view name = module.file->slots()[slot].name;
    if (is_profiling_call(name)) return {.instructions = 1};
    const Import& import = resolve_import(module, slot, all_);
    if (import.definer == nullptr) return kUnboundedWork;
    if (import.function && !import.versions_differ)
      return visit_function(*import.definer, *import.function, depth);
    if (import.definer->functions.empty() && is_c_library(import.definer->file->elf().soname())) {
      return {.instructions = bounded_library_cost(name).value_or(Work::kUnbounded)};
    }
    return kUnboundedWork;
  }

  // Settles a function's hook, given the work inside it. Returns its work as callers see it.
  static Work decide(Choice& choice, Work work) {
    const bool bounded = work.instructions != Work::kUnbounded;
    if (choice.fate == Fate::kHooked) {
      if (bounded && !work.has_hook && !choice.rule.is_named()) {
        choice.fate = Fate::kPruned;
      } else if (choice.hook == Hook::kTimed && bounded && !work.has_handler) {
        choice.hook = Hook::kWrapper;
        work.instructions = std::min<std::uint64_t>(
            std::uint64_t{work.instructions} + kHookInstructions, Work::kUnbounded);
      } else if ((choice.info.flags & protocol::SiteInfo::kEntryOnly) == 0) {
        work = {.instructions = kHookInstructions, .has_hook = true};
      } else {
        work = kUnboundedWork;
      }
    }
    choice.work = work;
    return work;
  }

  const ModuleList& all_;
  const std::uint64_t budget_;
};

}  // namespace

void prune(const ModuleList& all, std::span<LoadedModule* const> fresh,
           std::uint64_t min_duration_ns) {
  Pruner pruner(all, min_duration_ns);
  for (LoadedModule* module : fresh) {
    // Every function, so that modules that come later find the work done.
    for (std::size_t index = 0; index < module->functions.size(); index++)
      pruner.visit_function(*module, index, 0);
    for (const planner::SlotBranch& branch : module->branches)
      pruner.visit_import(*module, branch.slot, 0);
  }
}

}  // namespace mixtrace::recorder
